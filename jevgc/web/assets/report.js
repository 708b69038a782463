const dark = matchMedia("(prefers-color-scheme: dark)");
const viewers = new Map();

function draw() {
  const { color, fontFamily } = getComputedStyle(document.body);
  for (const chart of document.querySelectorAll(".chart:not([hidden] *)")) {
    const { data, layout } = JSON.parse(chart.dataset.figure);
    layout.font = { color, family: fontFamily, size: 12 };
    layout.hoverlabel = { bgcolor: getComputedStyle(chart.closest(".card")).backgroundColor, namelength: -1 };
    Plotly.newPlot(chart, data, layout, { displayModeBar: false, responsive: true });
    const viewer = viewers.get(chart.closest("article"));
    if (viewer) chart.on("plotly_click", ({ points }) => showCall(viewer, points[0].x));
  }
}

function showCall(viewer, call) {
  viewer.show(call);
  viewer.root.scrollIntoView();
}

function itemRow(item, viewer) {
  const tier = item.moves.at(-1).after;
  const step = "step" in item ? `Step ${item.step}: ` : "";
  const cells = [
    element("span", `badge ${tier}`, tier),
    element("code", "label", step + item.label),
    element("span", "muted size", counted(item.tokens, "token")),
  ];
  return button("item", cells, () => viewer.openItem(item));
}

function prepare(article) {
  const data = JSON.parse(article.querySelector("script").textContent);
  const viewer = new CallViewer(article.querySelector(".viewer"), data);
  viewers.set(article, viewer);
  article.querySelector(".items")?.replaceChildren(element("div", "", data.items.map((item) => itemRow(item, viewer))));
  article.querySelectorAll(".regrets button").forEach((link, at) => (link.onclick = () => viewer.openRegret(data.regrets[at])));
  for (const link of article.querySelectorAll("[data-call]")) link.onclick = () => showCall(viewer, Number(link.dataset.call));
}

// One conversation is shown at a time, and the address says which.
function follow() {
  const named = document.getElementById(location.hash.slice(1))?.closest("article");
  const shown = named ?? document.querySelector("article");
  for (const article of document.querySelectorAll("article")) article.hidden = article !== shown;
  for (const link of document.querySelectorAll(".runs a")) link.ariaCurrent = link.hash === `#${shown.id}`;
  if (!viewers.has(shown)) prepare(shown);
  draw();
  named?.scrollIntoView();
}

addEventListener("hashchange", follow);
dark.addEventListener("change", draw);
follow();
