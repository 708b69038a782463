// Steps through a run's calls. Both pages use it, on the data that timeline.py makes.

const REF = /\br\d{12}(?:\d{18})?\b/g;
const number = (value) => value.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

// Strings become text nodes, so content is never read as markup.
function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  for (const child of children.flat()) node.append(child);
  return node;
}

function button(className, text, onclick) {
  return Object.assign(element("button", className, text), { type: "button", onclick });
}

// Splits a text into strings and the nodes that `wrap` makes of each match.
function decorated(text, pattern, wrap) {
  const pieces = [];
  let end = 0;
  for (const match of text.matchAll(pattern)) {
    pieces.push(text.slice(end, match.index), wrap(match[0]));
    end = match.index + match[0].length;
  }
  return [...pieces, text.slice(end)];
}

// Matches values however an original spaces or escapes them.
function patternOf(values) {
  const spelt = (character) => {
    if (character === " ") return "(?:\\s|\\\\+t)+";
    if (character === '"') return '\\\\*"';
    if (character === "\\") return "\\\\+";
    if (character > "~") return `(?:${character}|(?:\\\\+u[0-9a-fA-F]{4}){1,2})`;
    return character.replace(/[^\w]/, "\\$&");
  };
  const longestFirst = [...values].sort((a, b) => b.length - a.length);
  return new RegExp(longestFirst.map((value) => [...value].map(spelt).join("")).join("|"), "g");
}

function scrollWithin(box, node) {
  box.scrollTop += node.getBoundingClientRect().top - box.getBoundingClientRect().top - 40;
}

class CallViewer {
  constructor(root, data, call = data.calls.length) {
    this.root = root;
    this.data = data;
    this.slider = Object.assign(element("input", ""), { type: "range", min: 1, max: data.calls.length, ariaLabel: "Call" });
    this.slider.oninput = () => this.show(this.slider.valueAsNumber);
    this.back = button("", "Previous", () => this.show(this.call - 1));
    this.forward = button("", "Next", () => this.show(this.call + 1));
    this.facts = element("p", "facts");
    this.prompt = Object.assign(element("div", "prompt"), { tabIndex: 0 });
    this.side = element("div", "original");
    const stepper = element("div", "stepper", this.back, this.slider, this.forward);
    stepper.hidden = data.calls.length < 2;
    root.replaceChildren(stepper, this.facts, element("div", "columns", this.prompt, this.side));
    if (data.calls.length) this.show(call);
    else root.replaceChildren(element("p", "muted", "There is no model call."));
  }

  // Each call lists only how it differs from the one before.
  listAt(name, field = "added") {
    const list = [];
    for (const call of this.data.calls.slice(0, this.call)) {
      if (!call[name]?.[field]) return null;
      list.length = call[name].kept;
      for (const value of call[name][field]) list.push(value);
    }
    return list;
  }

  show(call) {
    const { calls, notice, texts } = this.data;
    const shown = calls[call - 1];
    this.call = this.slider.value = call;
    this.back.disabled = call === 1;
    this.forward.disabled = call === calls.length;
    this.facts.replaceChildren(...this.factsOf(shown));

    const blocks = notice ? [element("p", "muted", notice)] : [];
    if ("tools" in shown) blocks.push(this.folded("tools", "Tool schemas", () => [element("pre", "", texts[shown.tools])]));
    blocks.push(this.promptBlocks());
    if (shown.reply?.length) {
      blocks.push(element("div", "reply", element("h3", "", "The recorded reply"), shown.reply.map((id) => this.message(id))));
    }
    this.prompt.replaceChildren(element("div", "", ...blocks));
    this.side.replaceChildren(element("p", "muted", "Click a ref or a rewritten message to see its original here."));
  }

  factsOf(call) {
    const facts = this.data.calls.length > 1 ? [element("b", "", `Call ${number(this.call)} of ${number(this.data.calls.length)}`)] : [];
    if ("tokens" in call) {
      facts.push(element("span", "tokens", `${number(call.tokens)} tokens sent, ${number(call.original_tokens)} without jev-gc`));
    }
    if (call.collected) facts.push(element("span", "", `Collected: ${call.collected}`));
    if (call.over_budget) facts.push(element("span", "bad", "Over the budget"));
    for (const regret of this.data.regrets.filter((one) => one.call === this.call)) {
      facts.push(button("link bad", `Regret: ${regret.values[0] ?? regret.source}`, () => this.openRegret(regret)));
    }
    return facts;
  }

  // The prompt's messages, with a mark wherever some of the history is left out.
  promptBlocks() {
    const prompt = this.listAt("prompt"), sources = this.listAt("prompt", "sources"), history = this.listAt("history");
    if (!history) return prompt.map((id) => this.message(id));
    const blocks = [];
    let next = 0;
    prompt.forEach((id, at) => {
      const source = sources[at];
      if (source > next) blocks.push(this.gap(history.slice(next, source), next));
      const block = this.message(id, history[source]);
      Object.assign(block.dataset, { start: source, end: source + 1 });
      blocks.push(block);
      next = source + 1;
    });
    return blocks;
  }

  gap(ids, start) {
    const block = this.folded("gap", `Not sent: ${counted(ids.length, "message")}`, () => ids.map((id) => this.message(id)));
    Object.assign(block.dataset, { start, end: start + ids.length });
    return block;
  }

  // Its content is made when it is first opened.
  folded(className, title, content) {
    const block = element("details", className, element("summary", "", title));
    block.addEventListener("toggle", () => block.append(element("div", "", content())), { once: true });
    return block;
  }

  message(id, originalId = id) {
    const { role, parts } = this.data.messages[id];
    const title = element("h4", "", role);
    if (originalId !== id) {
      const said = (number) => JSON.stringify(this.data.messages[number].parts.filter((part) => !part.thinking));
      const how = said(id) === said(originalId) ? "without its thinking" : "rewritten by jev-gc";
      title.append(`, ${how} `, button("link", "original", () => this.open([this.message(originalId)])));
    }
    return element("div", originalId === id ? "message" : "message rewritten", title, parts.flatMap((part) => this.part(part)));
  }

  part({ label, text, image }) {
    const nodes = label ? [element("div", "muted label", label)] : [];
    if (image) nodes.push(Object.assign(element("img", ""), { src: image, alt: label }));
    if (this.data.texts[text]) nodes.push(element("pre", "", this.linked(this.data.texts[text])));
    return nodes;
  }

  linked(text) {
    const link = (ref) => (Object.hasOwn(this.data.originals, ref) ? button("link ref", ref, () => this.openRef(ref)) : ref);
    return decorated(text, REF, link);
  }

  open(nodes) {
    this.side.replaceChildren(element("h3", "", "The original"), ...nodes);
    this.side.scrollTop = 0;
    this.side.scrollIntoView({ block: "nearest" });
  }

  // A text may have come more than once. Only the places where it was hidden by now are named.
  openRef(ref, values = [], items = this.data.items.filter((item) => item.ref === ref && item.moves[0].call <= this.call)) {
    const original = this.data.originals[ref];
    if (!original) return this.open([element("p", "muted", "This page does not hold it.")]);
    const text = this.data.texts[original.text];
    const pieces = values.length ? decorated(text, patternOf(values), (found) => element("mark", "", found)) : this.linked(text);
    const titles = items.length ? items.map((item) => this.itemTitle(item)) : [element("code", "", original.label)];
    this.open([...titles, element("div", "muted label", ref), element("pre", "", pieces)]);
    const mark = this.side.querySelector("mark");
    if (mark) scrollWithin(mark.parentNode, mark);
  }

  itemTitle(item) {
    const moves = item.moves.map(({ call, before, after, reason }) =>
      element("li", "", `Call ${call}${before === after ? "" : `, ${before} to ${after}`}: ${reason}`));
    const step = "step" in item ? `Step ${item.step}: ` : "";
    return element("div", "", element("code", "", step + item.label), element("ul", "reasons", moves));
  }

  // Shows the call at which an item last changed, scrolled to what stands for it.
  openItem(item) {
    this.show(item.moves.at(-1).call);
    this.openRef(item.ref, [], [item]);
    const mention = [...this.prompt.querySelectorAll(".ref")].find((link) => link.textContent === item.ref);
    const place = [...this.prompt.querySelectorAll("[data-start]")].find(({ dataset }) => item.index < Number(dataset.end));
    const target = place?.matches(".message") ? place : mention ?? place;
    if (mention) scrollWithin(mention.parentNode, mention);
    if (target) scrollWithin(this.prompt, target);
    target?.classList.add("chosen");
    this.root.scrollIntoView();
  }

  openRegret({ call, ref, values }) {
    this.show(call);
    this.openRef(ref, values);
    if (values.length) this.side.firstChild.textContent = "The original, with what the reply used marked";
    this.root.scrollIntoView();
  }
}
