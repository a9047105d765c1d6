// Puts boxes in layers, and orders each layer so that few wires cross.
//
// A wire that passes a layer has a bend in it, which takes a place like a box. All the readers of a
// value share its bends. A link joins two places in neighbouring layers.

// Bends could grow with the square of the graph. Past this many, the longest wires become jumps,
// which are named in the boxes that read them.
const SPARE_BENDS = 15000;
// A shape that is worked out once and used in every layer would only clutter the drawing.
const LONGEST_MINOR_SPAN = 8;
// Nobody follows a wire further than this from one reader to the next.
const LONGEST_LONE_SPAN = 100;

// In a cycle, the first box that is left goes next.
function sortBoxes(boxes) {
  const sorted = [];
  for (const box of boxes) box.waiting = box.sources.length;
  const release = (box) => {
    box.waiting = -1;
    sorted.push(box);
  };
  for (const box of boxes)
    if (!box.waiting) release(box);
  for (let done = 0, stuck = 0; done < boxes.length; done++) {
    while (done === sorted.length)
      if (boxes[stuck++].waiting > 0) release(boxes[stuck - 1]);
    for (const target of sorted[done].targets)
      if (--target.waiting === 0) release(target);
  }
  return sorted;
}

function rankBoxes(boxes) {
  const sorted = sortBoxes(boxes);
  for (const box of sorted) {
    box.rank = box.sources.reduce((rank, source) => Math.max(rank, (source.rank ?? -1) + 1), 0);
  }
  // Inputs and side calculations sink to where they are needed.
  for (const box of sorted.reverse()) {
    if (!box.targets.length) continue;
    const lowest = box.targets.reduce((rank, target) => Math.min(rank, target.rank - 1), Infinity);
    box.rank = Math.max(box.rank, lowest);
  }
}

const spanOf = (wire, target) => target.rank - wire.source.rank;

// How many layers down the wire is drawn.
function reachOf(wire, limit) {
  const most = wire.isMinor ? Math.min(limit, LONGEST_MINOR_SPAN) : limit;
  let reach = 1;
  for (const span of wire.targets.map((target) => spanOf(wire, target)).sort((a, b) => a - b)) {
    if (span <= Math.min(most, reach + LONGEST_LONE_SPAN)) reach = Math.max(reach, span);
  }
  return reach;
}

function longestDrawnSpan(wires, boxCount) {
  let limit = wires.reduce((most, wire) => Math.max(most, reachOf(wire, Infinity)), 1);
  const long = wires.filter((wire) => reachOf(wire, limit) > 1);
  const bendCount = () => long.reduce((sum, wire) => sum + reachOf(wire, limit) - 1, 0);
  while (bendCount() > SPARE_BENDS + boxCount) limit = Math.floor(limit / 2);
  return limit;
}

function addLink(wire, from, to) {
  const link =
    {wire, from, to, isStraight: from.kind === "bend" && to.kind === "bend", yields: false};
  from.down.push(link);
  to.up.push(link);
}

function linkBoxes(boxes) {
  const wires = boxes.flatMap((box) => box.wires);
  const limit = longestDrawnSpan(wires, boxes.length);
  for (const box of boxes) Object.assign(box, {x: 0, up: [], down: [], jumpsIn: [], jumpsOut: []});
  for (const wire of wires) {
    const path = [wire.source];
    const reach = reachOf(wire, limit);
    for (const target of wire.targets) {
      const span = spanOf(wire, target);
      if (span < 1 || span > reach) {
        wire.source.jumpsOut.push({wire, target});
        target.jumpsIn.push({wire, target});
        continue;
      }
      while (path.length < span) {
        const rank = wire.source.rank + path.length;
        path.push({kind: "bend", rank, breadth: 0, up: [], down: [], order: -1, x: 0});
        addLink(wire, path.at(-2), path.at(-1));
      }
      addLink(wire, path[span - 1], target);
    }
  }
}

// A walk up from the results keeps each branch together, and operands in their order.
function fillLayers(boxes) {
  const layers = [];
  for (const box of boxes) box.order = -1;
  const stack = boxes.filter((box) => !box.down.length).sort((a, b) => a.rank - b.rank);
  while (stack.length) {
    const place = stack.pop();
    if (place.order >= 0) continue;
    place.order = (layers[place.rank] ??= []).push(place) - 1;
    for (let i = place.up.length; i--;) stack.push(place.up[i].from);
  }
  return layers.filter(Boolean);
}

function renumber(layer) {
  layer.forEach((place, order) => (place.order = order));
}

// Each place moves to the mean of its neighbours. One that has none stays where it is.
function sweep(layers, side, end) {
  for (const layer of layers) {
    if (layer.length < 2) continue;
    const moving = layer.filter((place) => place[side].length);
    for (const place of moving) {
      const straight = place[side].find((link) => link.isStraight);
      const links = straight ? [straight] : place[side];
      place.pull = links.reduce((sum, link) => sum + link[end].order, 0) / links.length;
    }
    moving.sort((a, b) => a.pull - b.pull);
    for (let i = 0, next = 0; i < layer.length; i++) {
      if (layer[i][side].length) layer[i] = moving[next++];
    }
    renumber(layer);
  }
}

// Counts inversions with a Fenwick tree.
function countCrossings(layers) {
  let crossings = 0;
  for (let rank = 1; rank < layers.length; rank++) {
    const size = layers[rank - 1].length;
    if (size < 2 || layers[rank].length < 2) continue;
    const tree = new Array(size + 1).fill(0);
    for (const place of layers[rank]) {
      for (const {from} of place.up) {
        for (let i = size - from.order - 1; i > 0; i -= i & -i) crossings += tree[i];
      }
      for (const {from} of place.up) {
        for (let i = size - from.order; i <= size; i += i & -i) tree[i]++;
      }
    }
  }
  return crossings;
}

function orderLayers(layers) {
  const copy = () => layers.map((layer) => [...layer]);
  let best = {layers: copy(), crossings: countCrossings(layers)};
  for (let round = 0; round < 6 && best.crossings; round++) {
    if (round % 2) sweep([...layers].reverse(), "down", "to");
    else sweep(layers, "up", "from");
    const crossings = countCrossings(layers);
    if (crossings < best.crossings) best = {layers: copy(), crossings};
  }
  best.layers.forEach(renumber);
  return best.layers;
}

function layerBoxes(boxes) {
  rankBoxes(boxes);
  linkBoxes(boxes);
  return orderLayers(fillLayers(boxes));
}
