// What the panel says about a graph, a node or a value.

function graphTitle(model, graph) {
  return graph === model.main ? model.title || "Model" : graph.role || "Subgraph";
}

function storageText({parameters, bytes, form}) {
  return [plural(parameters, "element"), bytesText(bytes), form].filter(Boolean).join(", ");
}

function valueLines(value) {
  if (!value) return [faint("left out")];
  return [
    linkTo(value),
    element("div.code", typeText(value)),
    value.elements && element("div.code.faint", `= ${shortened(sizeText(value.elements), 120)}`),
    value.storage && !value.elements && element("div.faint", storageText(value.storage)),
  ].filter(Boolean);
}

const nodeLine = (node) => element("p", `${node.operator.name} `, linkTo(node));

function multiplyAddsFigure({multiplyAdds, uncounted}) {
  if (!multiplyAdds) return uncounted > 0 && ["unknown", "multiply-adds"];
  return [`${uncounted ? "≥ " : ""}${countText(multiplyAdds)}`, "multiply-adds"];
}

function graphLine(graph) {
  const owner = clipped(faint(graph.owner?.name));
  return shareLine([linkTo(graph, graph.role), owner], plural(graph.nodes.length, "node"), 0);
}

function stepLine(step, node) {
  const others = step.nodes.filter((other) => other !== node);
  const calls = step.calls === 1 ? "" : `, ${Number(step.calls.toFixed(2))} calls`;
  return pair(
    timeText(step.time),
    `${step.operator} `,
    faint(`${visible(step.kernel)}${calls}`),
    others.length > 0 && element("div.faint", "in one step with"),
    others.slice(0, 20).map(nodeLine),
  );
}

function describeNode(model, node) {
  const {operator} = node;
  const opset = operator.opset ? `opset ${operator.opset}` : "not imported";
  const ports = (heading, values, names) => section(heading, values, (value, index) => {
    const line = pair(parameterName(names, index, values.length), valueLines(value));
    line.classList.add("narrow");
    return line;
  });
  return [
    element("h1", operator.name),
    element("p", node.name),
    element("p.faint", `${operator.domain || "ai.onnx"}, ${opset}`),
    figures([
      multiplyAddsFigure(node),
      node.bytes > 0 && [bytesText(node.bytes), "of weights"],
      node.time > 0 && [timeText(node.time), `${percentText(node.time, model.time)} of a run`],
    ]),
    typeof node.expression === "string" &&
      element("p.code.faint", `multiply-adds: ${shortened(sizeText(node.expression), 200)}`),
    section("Graphs", node.graphs, graphLine),
    section("Attributes", node.attributes,
            ([name, text]) => pair(visible(name), element("span.code", visible(text ?? ""))), 40),
    ports("Inputs", node.inputs, operator.inputs),
    section("Read by its subgraphs", capturedBy(node), (value) => element("p", valueLines(value))),
    ports("Outputs", node.outputs, operator.outputs),
    section("Profile", node.steps, (step) => stepLine(step, node)),
  ];
}

function valueRole(value) {
  if (value.storage) return value.producer ? "Constant" : "Weight";
  if (!value.graph) return "Nothing defines this value";
  return !value.producer ? "Input" : value.outputOf ? "Output" : "Value";
}

function describeValue(value) {
  return [
    element("h1", value.name),
    element(value.graph || value.storage ? "p.faint" : "p.alarm", valueRole(value)),
    element("p.code", typeText(value)),
    value.storage && element("p", storageText(value.storage)),
    section("Elements", value.elements ? [value.elements] : [], (text) => element("p.code", text)),
    section("Made by", value.producer ? [value.producer] : [], nodeLine),
    section("Read by", value.users, nodeLine),
  ];
}

// The graph's nodes, and those of every graph inside it.
function nodesWithin(graph, nodes = []) {
  for (const node of graph.nodes) {
    nodes.push(node);
    for (const inner of innerGraphs(node)) nodesWithin(inner, nodes);
  }
  return nodes;
}

function ranking(heading, items, amountOf, amountText, nameOf) {
  const ranked =
    items.filter((item) => amountOf(item) > 0).sort((a, b) => amountOf(b) - amountOf(a));
  const line = (item) =>
    shareLine(nameOf(item), amountText(amountOf(item)), amountOf(item) / amountOf(ranked[0]));
  return section(heading, ranked, line, 6);
}

function operatorRanking(nodes, search) {
  const counts = new Map();
  for (const {operator} of nodes) counts.set(operator.name, (counts.get(operator.name) ?? 0) + 1);
  return ranking("Operators", [...counts], ([, count]) => count, wholeText,
                 ([name]) => action(name, () => search(name)));
}

function freeSizeSection({freeSizes}, onChange) {
  const sizeLine = ([name, {label, size}]) => {
    const field = Object.assign(element("input"), {type: "number", min: 0, value: size});
    field.addEventListener("input", () => {
      if (field.value === "" || !field.checkValidity()) return;
      freeSizes.set(name, Number(field.value));
      onChange();
    });
    return element("label.share", element("span.name", label), field);
  };
  const toggle = Object.assign(element("input"), {type: "checkbox", checked: freeSizes.areShown});
  toggle.addEventListener("change", () => {
    freeSizes.areShown = toggle.checked;
    onChange();
  });
  const list = section("Free sizes", [...freeSizes.entries], sizeLine, 4);
  if (!list) return null;
  const note = "Multiply-adds are counted at these. Show them on the edges too";
  return element("div", list, element("label.share", element("span.name.faint", note), toggle));
}

function fileSections(model) {
  const opsets = model.opsets.map(([domain, version]) => `${domain || "ai.onnx"} ${version}`);
  const facts = [
    ["producer", `${model.producer} ${model.producerVersion}`.trim()],
    ["IR version", String(model.irVersion)],
    ["opsets", opsets.join("\n")],
    ["description", model.description],
    ...model.metadata,
  ].filter(([, text]) => text);
  const unused =
    model.values.filter((value) => value.storage && !value.users.length && !value.outputOf);
  return [
    section("Functions", model.graphs.filter((graph) => graph.form === "function"), graphLine),
    section("Unused weights", unused, (value) => element("p", valueLines(value)), 4),
    section("File", facts,
            ([label, text]) => pair(visible(label), element("p", visibleLines(text)))),
    element("h2", "Keys"),
    element(
      "p.faint",
      "Drag or scroll to move. Pinch, or scroll with Ctrl, to zoom. Arrows follow the edges, " +
        "Enter opens a subgraph, and Escape goes back."),
  ];
}

// `page` has the actions `search(text)` and `recount()`.
function describeGraph(model, graph, page) {
  const isMain = graph === model.main;
  const nodes = nodesWithin(graph);
  const weights = new Set(nodes.flatMap((node) => node.inputs.filter((input) => input?.storage)));
  const nodeName = (node) => [faint(node.operator.name), clipped(linkTo(node))];
  const timeShare = (time) => `${timeText(time)} · ${percentText(time, model.time)}`;
  const totals = () => figures([
    [
      wholeText(graph.nodes.length),
      nodes.length > graph.nodes.length ? `nodes, ${wholeText(nodes.length)} in all` : "nodes"
    ],
    isMain && [countText(model.parameters), `parameters, ${bytesText(model.bytes)}`],
    multiplyAddsFigure(graph),
    isMain && model.runs > 0 &&
      [timeText(model.time), model.runs > 2 ? `per run, mean of ${model.runs - 1}` : "per run"],
    !isMain && graph.time > 0 &&
      [timeText(graph.time), `${percentText(graph.time, model.time)} of a run`],
  ]);
  const products = () => element(
    "div",
    ranking("Most multiply-adds", nodes, (node) => node.ownMultiplyAdds, countText, nodeName));
  const counted = [totals(), products()];
  const recount = () => {
    page.recount();
    [totals(), products()].forEach((fresh, index) =>
                                     counted[index].replaceChildren(...fresh.children));
  };
  const port = (value) => element("p", valueLines(value));
  return [
    element("h1", graphTitle(model, graph)),
    graph.owner && nodeLine(graph.owner),
    graph.form === "function" &&
      element("p.faint", "A function on its own, without the shapes of a call."),
    counted[0],
    freeSizeSection(model, recount),
    section("Inputs", graph.inputs, port, 4),
    section("Outputs", graph.outputs, port, 4),
    section("Graphs inside", graph.nodes.flatMap((node) => node.graphs), graphLine, 6),
    ranking("Slowest nodes", nodes, (node) => node.ownTime, timeShare, nodeName),
    isMain &&
      ranking("Steps that name no node", model.unplacedSteps, (step) => step.time, timeShare,
              (step) => [faint(step.operator), clipped(step.name)]),
    counted[1],
    ranking("Largest weights", [...weights], (value) => value.storage.bytes, bytesText,
            (value) => clipped(linkTo(value))),
    operatorRanking(nodes, page.search),
    ...(isMain ? fileSections(model) : []),
  ];
}
