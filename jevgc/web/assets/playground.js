const $ = (selector) => document.querySelector(selector);
const token = new URLSearchParams(location.search).get("token");
const SOURCES = { bm25: "BM25", hybrid: "BM25 and embeddings", jev: "Jev" };

// One request at a time. What changes meanwhile is sent next, so the last input always wins.
function updater(name, read, show) {
  const section = $(`#${name}`), error = section.querySelector(".error");
  let busy = false, again = false;
  return async function update() {
    again = busy;
    if (busy) return;
    section.ariaBusy = busy = true;
    try {
      const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
      const response = await fetch(`/api/${name}`, { method: "POST", headers, body: JSON.stringify(read()) });
      if (!response.ok) throw new Error(await response.text());
      show(await response.json());
      error.hidden = true;
    } catch (failure) {
      error.textContent = failure instanceof TypeError ? "The server did not answer. Is it still running?" : failure.message;
      error.hidden = false;
    }
    section.ariaBusy = busy = false;
    if (again) update();
  };
}

function showRanking(card, { hits, source, none, cost_usd, milliseconds }) {
  const cost = cost_usd ? `$${cost_usd.toFixed(6)}` : "no cost";
  card.querySelector(".facts").textContent = `${SOURCES[source]} · ${milliseconds.toFixed(1)} ms · ${cost}`;
  card.querySelector(".hits").replaceChildren(...hits.map((hit) => {
    const head = element("div", "head", element("code", "", hit.name));
    if (hit.probability !== null) {
      const meter = Object.assign(element("meter", ""), { value: hit.probability });
      head.append(meter, element("span", "chance", hit.probability.toFixed(2)));
    }
    return element("li", "", head, element("div", "muted", hit.description));
  }));
  const abstains = none === null ? "" : `The chance that no tool is needed: ${none.toFixed(2)}`;
  card.querySelector(".note").textContent = hits.length ? abstains : "No tool matches.";
}

const search = updater("search", () => ({ query: $("#query").value }), (found) => {
  showRanking($("#keywords"), found.keywords);
  showRanking($("#ours"), found.ours);
});

let viewer;
const compact = updater(
  "compact",
  () => ({ history: $("#history").value, budget: $("#budget").valueAsNumber, method: $("#method").value }),
  ({ timeline, findings }) => {
    // A change of the budget keeps the call that is being looked at.
    const isSameRun = viewer?.data.calls.length === timeline.calls.length;
    viewer = new CallViewer($(".viewer"), timeline, isSameRun ? viewer.call : undefined);
    $("#findings").textContent = findings.join(" ");
    const largest = timeline.calls.reduce((most, call) => Math.max(most, call.original_tokens), 0);
    $("#slider").max = Math.max(Math.ceil(largest / 800) * 1000, $("#budget").valueAsNumber);
    $("#slider").value = $("#budget").value;
  },
);

$("#search form").addEventListener("submit", (event) => {
  event.preventDefault();
  search();
});
for (const example of document.querySelectorAll(".examples button")) {
  example.addEventListener("click", () => {
    $("#query").value = example.textContent;
    search();
  });
}
// With a key each search costs money, so it waits to be asked.
const isFree = "free" in $("#search").dataset;
if (isFree) $("#query").addEventListener("input", search);
$("#slider").addEventListener("input", () => {
  $("#budget").value = $("#slider").value;
  compact();
});
for (const id of ["#budget", "#history", "#method"]) $(id).addEventListener("input", compact);

// On going back, the browser refills the fields after this script has run.
addEventListener("pageshow", () => setTimeout(() => {
  if (isFree && $("#query").value) search();
  compact();
}));
