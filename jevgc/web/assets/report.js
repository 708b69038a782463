const dark = matchMedia("(prefers-color-scheme: dark)");

function draw(article) {
  const { color, fontFamily } = getComputedStyle(document.body);
  for (const chart of article.querySelectorAll(".chart")) {
    const { data, layout } = JSON.parse(chart.dataset.figure);
    layout.font = { color, family: fontFamily, size: 12 };
    layout.hoverlabel = { bgcolor: getComputedStyle(chart.parentNode).backgroundColor, namelength: -1 };
    Plotly.newPlot(chart, data, layout, { displayModeBar: false, responsive: true });
  }
}

// One conversation is shown at a time, and the address says which, or which item.
function follow() {
  const target = document.getElementById(location.hash.slice(1));
  const shown = target?.closest("article") ?? document.querySelector("article");
  for (const article of document.querySelectorAll("article")) article.hidden = article !== shown;
  for (const link of document.querySelectorAll(".runs a")) link.ariaCurrent = link.hash === `#${shown.id}`;
  draw(shown);
  if (target?.matches("details")) target.open = true;
  target?.scrollIntoView();
}

addEventListener("hashchange", follow);
dark.addEventListener("change", () => draw(document.querySelector("article:not([hidden])")));
follow();
