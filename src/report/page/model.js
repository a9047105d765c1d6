// The model, from the records that page.c and page_graphs.c write.

const RECORD_READERS = {
  model(model, fields) {
    Object.assign(model, fields, {title: visible(fields.title)});
  },

  operator(model, name, domain, opset, inputs, outputs) {
    model.operators.push({name: visible(name), domain: visible(domain), opset, inputs, outputs});
  },

  value(model, name, type, sizes, elements, storage) {
    model.values.push({
      kind: "value",
      number: model.values.length,
      name: visible(name),
      type,
      sizes,
      elements: elements && visible(elements),
      storage: storage && {parameters: storage[0], bytes: storage[1], form: storage[2]},
      graph: null, // Where it is an input or is computed.
      producer: null,
      users: [],
      outputOf: null,
    });
  },

  graph(model, number, role, form, inputs, outputs) {
    const graph = {kind: "graph", form, number, role: visible(role), nodes: [], owner: null};
    // Old files list their weights as inputs too.
    graph.inputs = inputs.map((input) => model.values[input]).filter((input) => !input.storage);
    graph.outputs = outputs.map((output) => model.values[output]);
    for (const input of graph.inputs) input.graph = graph;
    for (const output of graph.outputs) output.outputOf ??= graph;
    model.graphs[number] = graph;
  },

  node(model, graph, operator, name, inputs, outputs, expression, attributes, graphs) {
    const valueOf = (number) => model.values[number] ?? null;
    const node = {
      kind: "node",
      number: model.nodes.length,
      graph: model.graphs[graph],
      operator: model.operators[operator],
      name: visible(name),
      inputs: inputs.map(valueOf),
      outputs: outputs.map(valueOf),
      expression,
      attributes,
      graphs,
      steps: [],
      // The second of each pair includes the graphs inside the node.
      ownMultiplyAdds: 0,
      multiplyAdds: 0,
      ownTime: 0,
      time: 0,
      bytes: 0,
    };
    for (const input of node.inputs) {
      if (!input || input.users.at(-1) === node) continue;
      input.users.push(node);
      node.bytes += input.storage?.bytes ?? 0;
    }
    for (const output of node.outputs) {
      if (output) Object.assign(output, {producer: node, graph: node.graph});
    }
    node.graph.nodes.push(node);
    model.nodes.push(node);
  },

  step(model, name, operator, kernel, time, calls, numbers) {
    const nodes = numbers.map((number) => model.nodes[number]);
    const step = {name: visible(name), operator: visible(operator), kernel, time, calls, nodes};
    for (const node of nodes) node.steps.push(step);
    if (nodes.length) nodes[0].ownTime += time;
    else model.unplacedSteps.push(step);
    model.time += time;
  },
};

// The graphs that run as part of a node. A shared function has no shapes or times to add up.
const innerGraphs = (node) => node.graphs.filter((graph) => graph.form !== "function");

// One branch of an If counts, and one turn of a loop.
function addUpCosts(model, graph) {
  Object.assign(graph, {multiplyAdds: 0, time: 0, uncounted: 0});
  for (const node of graph.nodes) {
    const count = model.freeSizes.evaluate(node.expression);
    node.ownMultiplyAdds = node.multiplyAdds = count >= 0 ? count : 0;
    node.uncounted = count >= 0 ? node.graphs.length - innerGraphs(node).length : 1;
    node.time = node.ownTime;
    for (const inner of innerGraphs(node)) {
      addUpCosts(model, inner);
      if (node.operator.name !== "If") node.multiplyAdds += inner.multiplyAdds;
      else node.multiplyAdds = Math.max(node.multiplyAdds, inner.multiplyAdds);
      node.time += inner.time;
      node.uncounted += inner.uncounted;
    }
    graph.multiplyAdds += node.multiplyAdds;
    graph.time += node.time;
    graph.uncounted += node.uncounted;
  }
}

function readModel(records) {
  const model = {operators: [], values: [], graphs: [], nodes: [], unplacedSteps: [], time: 0};
  for (const [kind, ...fields] of records) RECORD_READERS[kind](model, ...fields);
  for (const node of model.nodes) {
    node.graphs = node.graphs.map((number) => model.graphs[number]);
    for (const graph of innerGraphs(node)) graph.owner = node;
  }
  model.main = model.graphs[0];
  model.freeSizes = new FreeSizes(model.main.inputs);
  addUpCosts(model, model.main);
  return model;
}

// What a node's subgraphs read from the graphs around them, weights aside.
function capturedBy(node) {
  const subgraphs = node.graphs.filter((graph) => graph.form === "subgraph");
  if (!subgraphs.length) return subgraphs;
  const captured = new Set();
  for (const graph of subgraphs) {
    const read = graph.nodes.flatMap((inner) => [...inner.inputs, ...capturedBy(inner)]);
    for (const value of [...read, ...graph.outputs]) {
      if (value?.graph && value.graph !== graph && !value.storage) captured.add(value);
    }
  }
  return [...captured];
}

// A Constant is drawn as a weight of the nodes that read it.
function isFolded(node) {
  return Boolean(node.outputs[0]?.storage && node.outputs[0].users.length);
}

// The node whose time includes this one's, if that is another.
function fusedInto(node) {
  return node.steps.find((step) => step.nodes[0] !== node)?.nodes[0] ?? null;
}

// The last of an operator's parameters may be repeated.
function parameterName(names, index, count) {
  const last = names.length - 1;
  if (last < 0) return String(index);
  return count > names.length && index >= last ? `${names[last]}[${index - last}]` : names[index];
}
