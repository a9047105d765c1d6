// Finding nodes and values, in every graph, by name or by operator.

const MAX_LISTED_MATCHES = 100;

// Whole names come first, then operators, then names that hold every word.
function findMatches(model, query) {
  const wanted = query.trim().toLowerCase();
  if (!wanted) return [];
  const words = wanted.split(/\s+/);
  const tiers = [[], [], []];
  for (const item of [...model.nodes, ...model.values]) {
    const name = (item.lowerName ??= item.name.toLowerCase());
    const operator = item.operator?.name.toLowerCase() ?? "";
    if (name === wanted) tiers[0].push(item);
    else if (operator === wanted) tiers[1].push(item);
    else if (words.every((word) => name.includes(word) || operator.includes(word)))
      tiers[2].push(item);
  }
  // Whoever asks for an operator does not want the values that are named after it.
  return [
    ...tiers[0], ...tiers[1],
    ...(tiers[1].length ? tiers[2].filter((item) => item.operator) : tiers[2])
  ];
}

function markedName(name, query) {
  const wanted = query.trim().toLowerCase();
  const start = name.toLowerCase().indexOf(wanted);
  if (start < 0) return [name];
  const end = start + wanted.length;
  return [name.slice(0, start), element("mark", name.slice(start, end)), name.slice(end)];
}

class Search {
  constructor(model, field, list, {onMatches, onChoice}) {
    Object.assign(this, {model, field, list, onMatches, onChoice, matches: [], position: -1});
    field.addEventListener("input", () => this.update());
    field.addEventListener("focus", () => (list.hidden = !field.value.trim()));
    field.addEventListener("blur", () => (list.hidden = true));
    field.addEventListener("keydown", (event) => this.onKey(event));
    // The field keeps the focus, so that the list is still there when the click arrives.
    list.addEventListener("mousedown", (event) => event.preventDefault());
  }

  start(query) {
    this.field.value = query;
    this.field.focus();
    this.update();
  }

  update() {
    this.matches = findMatches(this.model, this.field.value);
    this.position = -1;
    this.onMatches(this.matches);
    this.list.hidden = !this.field.value.trim();
    this.fillList();
  }

  fillList() {
    const {matches, position} = this;
    const first = position < 0 ? 0 : position - (position % MAX_LISTED_MATCHES);
    const lines = matches.slice(first, first + MAX_LISTED_MATCHES).map((item, index) => {
      const where = item.graph?.owner ? ` in ${item.graph.role}` : "";
      const line = element(
        "div",
        element("span.name", markedName(shortened(item.name, 300), this.field.value)),
        faint(`${item.operator?.name ?? typeText(item)}${where}`),
      );
      line.setAttribute("role", "option");
      line.setAttribute("aria-selected", first + index === position);
      line.addEventListener("click", () => {
        this.choose(first + index);
        this.field.blur();
      });
      return line;
    });
    const count = `${wholeText(matches.length)} ${matches.length === 1 ? "match" : "matches"}`;
    this.list.replaceChildren(element("div", faint(count)), ...lines);
    lines[position - first]?.scrollIntoView({block: "nearest"});
  }

  choose(position) {
    if (!this.matches.length) return;
    this.position = (position + this.matches.length) % this.matches.length;
    this.fillList();
    this.onChoice(this.matches[this.position]);
  }

  // Arrows go through the list. Enter hides it, and then goes on from match to match.
  onKey(event) {
    const step = {ArrowDown: 1, ArrowUp: -1, Enter: event.shiftKey ? -1 : 1}[event.key];
    if (event.key === "Escape") {
      this.start("");
      this.field.blur();
    }
    if (!step) return;
    event.preventDefault();
    const confirms = event.key === "Enter" && !this.list.hidden && this.position >= 0;
    this.list.hidden = event.key === "Enter" && this.matches.length > 0;
    if (!confirms) this.choose(Math.max(this.position, step < 0 ? 0 : -1) + step);
  }
}
