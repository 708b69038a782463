const $ = (selector) => document.querySelector(selector);
const token = new URLSearchParams(location.search).get("token");
const number = (value) => value.toLocaleString("en");
const SOURCES = { bm25: "BM25", hybrid: "BM25 and embeddings", jev: "Jev" };

// Strings become text nodes, so content is never read as markup.
function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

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

const compact = updater(
  "compact",
  () => ({ history: $("#history").value, budget: $("#budget").valueAsNumber, method: $("#method").value }),
  (view) => {
    $("#before").textContent = `${number(view.original_messages)} messages · ${number(view.original_tokens)} tokens`;
    const over = view.over_budget ? " · over budget: the rest must be kept" : "";
    $("#after").textContent = `${number(view.messages.length)} messages · ${number(view.tokens)} tokens${over}`;
    $("#budget").max = Math.max(Math.ceil(view.original_tokens / 800) * 1000, $("#budget").valueAsNumber);
    $("#messages").replaceChildren(...view.messages.map(({ role, text, changed }) => {
      const title = element("h4", "", changed ? `${role}, rewritten by jev-gc` : role);
      return element("div", changed ? "pane changed" : "pane", title, element("pre", "", text));
    }));
  },
);

function budgetMoved() {
  $("output").textContent = `${number($("#budget").valueAsNumber)} tokens`;
  compact();
}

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
if ("free" in $("#search").dataset) {
  $("#query").addEventListener("input", search);
  if ($("#query").value) search();
}
$("#budget").addEventListener("input", budgetMoved);
$("#history").addEventListener("input", compact);
$("#method").addEventListener("input", compact);
budgetMoved();
