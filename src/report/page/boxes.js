// What is drawn of one graph: a box for each node and port, and a wire for each value.

const FONTS = {
  title: "600 13px system-ui, sans-serif",
  small: "11px system-ui, sans-serif",
};
const BOX = {
  padding: 9,
  title: 24,
  line: 15,
  foot: 5,
  narrowest: 84,
  widest: 260,
  name: 150
};
const MAX_LINES = 4;
const MAX_SHAPE_LABELS = 4;

const ruler = document.createElement("canvas").getContext("2d");
const widthCache = {
  title: new Map(),
  small: new Map()
};

function textWidth(text, font) {
  let width = widthCache[font].get(text);
  if (width === undefined) {
    ruler.font = FONTS[font];
    widthCache[font].set(text, (width = ruler.measureText(text).width));
  }
  return width;
}

function withinLimit(lines, noun) {
  if (lines.length <= MAX_LINES) return lines;
  const rest = lines.splice(MAX_LINES - 1);
  return [...lines, {left: `${wholeText(rest.length)} more ${noun}`, right: ""}];
}

function weightLines(node) {
  const lines = [];
  node.inputs.forEach((input, index) => {
    if (!input?.storage) return;
    const label = parameterName(node.operator.inputs, index, node.inputs.length);
    lines.push({
      left: `${label} ${briefText(input)}`,
      right: input.storage.bytes >= 1000 ? bytesText(input.storage.bytes) : "",
    });
  });
  return withinLimit(lines, "weights");
}

function nodeBox(node) {
  const graphLines =
    node.graphs.map((graph) => ({
                      left: `▸ ${graph.form === "subgraph" ? graph.role : "function"}`,
                      right: plural(graph.nodes.length, "node"),
                      leadsTo: graph,
                    }));
  return {
    kind: "node",
    item: node,
    title: node.operator.name,
    name: node.name,
    lines: [...weightLines(node), ...graphLines],
    showsCount: Boolean(node.expression) || node.multiplyAdds > 0,
    showsTime: node.steps.length > 0 || node.time > 0,
  };
}

const PORT_NOTES = {
  input: "input",
  output: "output",
  outer: "from outside",
  missing: "undefined"
};

function portBox(kind, value) {
  return {kind, item: value, title: value.name, name: PORT_NOTES[kind], lines: []};
}

// Outputs of one shape share a label. A few different ones lie side by side, and many get none.
function labelWires(box, freeSizes) {
  // Wires leave in the order of their readers, so that they do not cross under the box.
  const orders = new Map(box.down.map(({wire, to}) => [wire, to.order]));
  box.wires.sort((a, b) => (orders.get(a) ?? 0) - (orders.get(b) ?? 0));
  const texts = box.wires.map(({value}) => briefText(value, freeSizes.shown(value.sizes)));
  const isShared = texts.every((text) => text === texts[0]);
  const labelled = isShared ? texts.slice(0, 1) : texts.length <= MAX_SHAPE_LABELS ? texts : [];
  box.labels = labelled.map((text, index) => ({
                              text,
                              value: box.wires[index].value,
                              width: textWidth(text, "small") + 10,
                            }));
  const span = box.labels.reduce((sum, label) => sum + label.width + 4, 0);
  if (box.labels.length > 1) box.width = Math.max(box.width, span);
  box.breadth = Math.max(box.width, span);
  let left = -span / 2;
  for (const label of box.labels) {
    label.offset = left + label.width / 2 + 2;
    left += label.width + 4;
  }
  box.wires.forEach((wire, index) => {
    const spread =
      ((index + 0.5) / box.wires.length - 0.5) * Math.min(box.width - 20, 16 * texts.length);
    wire.offset = box.labels.length > 1 ? box.labels[index].offset : spread;
  });
}

// A wire that is not drawn is named in the box that reads it.
function jumpLines({jumpsIn}) {
  const lines = jumpsIn.map(({wire: {value}}) => ({
                              left: `◂ ${value.elements ? sizeText(value.elements) : value.name}`,
                              right: "",
                              leadsTo: value,
                            }));
  return withinLimit(lines, "values");
}

function measureBox(box) {
  box.lines.unshift(...jumpLines(box));
  // Measuring thousands of different names would be slow. They are cut to fit when drawn.
  let width = Math.max(
    textWidth(shortened(box.title, 60), "title"),
    Math.min(box.name.length * 6.6, BOX.name),
    box.showsCount || box.showsTime ? 130 : 0,
  );
  for (const {left, right} of box.lines) {
    width = Math.max(
      width,
      textWidth(shortened(left, 36), "small") + (right ? textWidth(right, "small") + 12 : 0));
  }
  box.width = Math.ceil(Math.min(Math.max(width + 2 * BOX.padding + 1, BOX.narrowest), BOX.widest));
  const lineCount = 1 + box.lines.length + (box.showsCount ? 1 : 0) + (box.showsTime ? 1 : 0);
  box.height = BOX.title + lineCount * BOX.line + BOX.foot;
}

function isAboutShapes({type, sizes}) {
  return type === "int64" && Boolean(sizes) && sizes.length <= 1 && (sizes[0] ?? 1) <= 8;
}

function makeBoxes(graph) {
  const boxes = [];
  const boxOf = new Map();
  const wireOf = new Map();
  const add = (box) => {
    boxes.push(Object.assign(box, {wires: [], sources: [], targets: []}));
    if (!boxOf.has(box.item)) boxOf.set(box.item, box);
    return box;
  };
  const addWire = (source, value) => {
    if (!value) return;
    source.wires.push({value, source, targets: [], isMinor: isAboutShapes(value)});
    wireOf.set(value, source.wires.at(-1));
  };
  const connect = (value, target) => {
    if (!value || (value.storage && !wireOf.has(value))) return;
    if (!wireOf.has(value)) addWire(add(portBox(value.graph ? "outer" : "missing", value)), value);
    const wire = wireOf.get(value);
    if (wire.targets.at(-1) === target) return;
    wire.targets.push(target);
    wire.source.targets.push(target);
    target.sources.push(wire.source);
  };

  for (const input of graph.inputs) addWire(add(portBox("input", input)), input);
  const nodes = graph.nodes.filter((node) => !isFolded(node));
  for (const node of nodes) {
    const box = add(nodeBox(node));
    for (const output of node.outputs) addWire(box, output);
  }
  for (const node of nodes) {
    for (const input of [...node.inputs, ...capturedBy(node)]) connect(input, boxOf.get(node));
  }
  for (const output of graph.outputs) connect(output, add(portBox("output", output)));
  for (const box of boxes) {
    if (box.wires.some((wire) => wire.targets.length)) {
      box.wires = box.wires.filter((wire) => wire.targets.length);
    }
  }
  return {boxes, boxOf, wireOf};
}
