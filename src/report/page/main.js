// Ties the parts together. The address holds what is shown, so links and the Back button work.

const byId = (id) => document.getElementById(id);

class Page {
  constructor(model) {
    this.model = model;
    this.painter = new Painter(model);
    this.stage = new Stage(byId("stage"), byId("overview"), this.painter,
                           (hit, isDouble) => this.pick(hit, isDouble));
    this.finder = new Search(model, byId("search"), byId("matches"), {
      onMatches: (matches) => {
        this.painter.matches = new Set(matches);
        this.stage.refresh();
      },
      onChoice: (item) => this.go(item),
    });
    this.addControls();
    document.title = `${graphTitle(model, model.main)} – Tenon`;
    addEventListener("hashchange", () => this.show(this.addressed()));
    addEventListener("keydown", (event) => this.onKey(event));
    this.show(this.addressed());
  }

  addControls() {
    const menu = byId("shading");
    for (const [key, {label}] of Object.entries(SHADINGS)) {
      if (key !== "time" || this.model.runs) menu.add(new Option(label, key));
    }
    menu.value = this.model.runs ? "time" : "operator";
    this.painter.shading = SHADINGS[menu.value];
    menu.addEventListener("change", () => {
      this.painter.shading = SHADINGS[menu.value];
      this.stage.refresh();
    });
    byId("zoom-in").addEventListener("click", () => this.stage.zoom(1.4));
    byId("zoom-out").addEventListener("click", () => this.stage.zoom(1 / 1.4));
    byId("fit").addEventListener("click", () => this.stage.fit());
  }

  addressed() {
    const [, kind, number] = /^#(node|value|graph)=(\d+)$/.exec(location.hash) ?? [];
    return this.model[`${kind}s`]?.[number] ?? this.model.main;
  }

  // Only a move to another graph is a step in the browser's history.
  go(item) {
    const graph = this.graph;
    this.show(item);
    history[this.graph === graph ? "replaceState" : "pushState"](null, "", addressOf(item));
  }

  // A weight has no box, so the first node that reads it stands in.
  anchorOf(item) {
    const value = item.kind === "value" ? item : isFolded(item) ? item.outputs[0] : null;
    if (!value) return {graph: item.graph, anchor: item};
    if (this.stage.layout?.boxOf.has(value)) return {graph: this.graph, anchor: value};
    if (value.storage && value.users.length) {
      const user = value.users.find((node) => node.graph === this.graph) ?? value.users[0];
      return {graph: user.graph, anchor: user};
    }
    const graph = value.graph ?? value.users[0]?.graph ?? value.outputOf ?? this.graph;
    return {graph: graph ?? this.model.main, anchor: value};
  }

  show(item) {
    const isGraph = item.kind === "graph";
    const {graph, anchor} = isGraph ? {graph: item} : this.anchorOf(item);
    this.item = item;
    this.painter.selected = anchor ?? null;
    if (graph !== this.graph) this.enter(graph);
    const {boxOf, wireOf} = this.stage.layout;
    this.box = boxOf.get(anchor) ?? wireOf.get(anchor)?.source;
    if (this.box) this.stage.reveal(this.box);
    this.stage.repaint();
    const actions = {search: (text) => this.finder.start(text), recount: () => this.recount()};
    let parts;
    if (isGraph) parts = describeGraph(this.model, graph, actions);
    else parts = item.kind === "node" ? describeNode(this.model, item) : describeValue(item);
    byId("panel").replaceChildren(...parts.filter(Boolean));
    byId("panel").scrollTop = 0;
  }

  enter(graph) {
    this.graph = graph;
    this.stage.show(graph);
    const trail = [];
    for (let inner = graph; inner; inner = inner.owner?.graph) {
      trail.unshift(linkTo(inner, graphTitle(this.model, inner)));
      if (inner.owner) trail.unshift(faint("›"), linkTo(inner.owner), faint("›"));
      else if (inner !== this.model.main)
        trail.unshift(linkTo(this.model.main, graphTitle(this.model, this.model.main)), faint("›"));
    }
    byId("trail").replaceChildren(...trail);
  }

  recount() {
    addUpCosts(this.model, this.model.main);
    for (const graph of this.model.graphs) graph.layout = null;
    this.stage.show(this.graph);
    this.stage.pan(0, 0);
  }

  // The first click of two may already have entered a graph.
  pick(hit, isDouble) {
    if (!isDouble) {
      this.picked = hit ?? this.graph;
      this.go(this.picked);
    } else if (this.picked.graphs?.length) {
      this.go(this.picked.graphs[0]);
    }
  }

  // To a neighbour along an edge or in the row, or else just the camera.
  walk(across, down) {
    const {box} = this;
    if (!box) return this.stage.pan(80 * across, 80 * down);
    const row = rowsBetween(this.stage.layout, box.y + 1, box.y + 1)[0].boxes;
    const choices = across ? [row[row.indexOf(box) + across] ?? box]
      : down > 0           ? box.targets
                           : box.sources;
    const distance = (other) => Math.hypot(other.x - box.x, other.y - box.y);
    const next = choices.reduce((best, other) => (distance(other) < distance(best) ? other : best),
                                choices.at(0) ?? box);
    this.go(next.item);
  }

  onKey(event) {
    const isFind = event.key === "f" && (event.ctrlKey || event.metaKey);
    const isTyping = event.target.matches("input, select") ||
      (event.key === "Enter" && event.target.matches("a, button"));
    if (!isFind && (isTyping || event.ctrlKey || event.metaKey || event.altKey)) return;
    const act = {
      "/": () => {
        byId("search").focus();
        byId("search").select();
      },
      "+": () => this.stage.zoom(1.4),
      "=": () => this.stage.zoom(1.4),
      "-": () => this.stage.zoom(1 / 1.4),
      f: () => this.stage.fit(),
      ArrowLeft: () => this.walk(-1, 0),
      ArrowRight: () => this.walk(1, 0),
      ArrowUp: () => this.walk(0, -1),
      ArrowDown: () => this.walk(0, 1),
      PageUp: () => this.stage.pan(0, -0.9 * innerHeight),
      PageDown: () => this.stage.pan(0, 0.9 * innerHeight),
      Enter: () => this.item.graphs?.length && this.go(this.item.graphs[0]),
      Escape: () =>
        this.go(this.item === this.graph ? (this.graph.owner ?? this.model.main) : this.graph),
    }[isFind ? "/" : event.key];
    if (!act) return;
    event.preventDefault();
    act();
  }
}

const page = new Page(readModel(JSON.parse(byId("data").textContent)));
