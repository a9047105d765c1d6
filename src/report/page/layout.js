// The finished drawing of a graph: rows of boxes, and the links that leave each row.

const LABEL = {
  top: 5,
  height: 15
};
const SHORTEST_GAP = 16;

// Links enter a box side by side, in the order in which they arrive.
function spreadEntries(place) {
  for (const link of place.up)
    link.startX = link.from.x + (link.from.kind === "bend" ? 0 : link.wire.offset);
  const links = [...place.up].sort((a, b) => a.startX - b.startX);
  const step = links.length > 1 ? Math.min(18, (place.width - 24) / (links.length - 1)) : 0;
  links.forEach((link, index) => {
    link.endX = place.x + (index - (links.length - 1) / 2) * step;
    // A link that is almost vertical looks better if it is.
    const isNear = Math.abs(link.startX - link.endX) <= (step ? step / 2 : place.breadth / 4);
    if (isNear && Math.abs(link.startX - place.x) < place.width / 2 - 8) link.endX = link.startX;
  });
}

function makeRow(layer, top) {
  const boxes = layer.filter((place) => place.kind !== "bend");
  const links = layer.flatMap((place) => place.down);
  let height = 0;
  for (const box of boxes) {
    box.y = top;
    height = Math.max(height, box.height + LABEL.top + LABEL.height);
  }
  // A link that goes far sideways needs more height to be followed.
  const reach = links.reduce((most, link) => Math.max(most, Math.abs(link.endX - link.startX)), 0);
  const end = top + height + SHORTEST_GAP + Math.min(reach / 7, 110);
  return {boxes, links, top, bottom: top + height, end: Math.round(end)};
}

function layOut(graph, freeSizes) {
  const {boxes, boxOf, wireOf} = makeBoxes(graph);
  const layers = layerBoxes(boxes);
  for (const box of boxes) {
    measureBox(box);
    labelWires(box, freeSizes);
  }
  placeColumns(layers);
  const layout = {graph, boxes, boxOf, wireOf, rows: [], left: Infinity, right: -Infinity};
  for (const layer of layers) {
    layer.forEach(spreadEntries);
    layout.left = Math.min(layout.left, layer[0].x - layer[0].breadth / 2);
    layout.right = Math.max(layout.right, layer.at(-1).x + layer.at(-1).breadth / 2);
  }
  for (const layer of layers) layout.rows.push(makeRow(layer, layout.rows.at(-1)?.end ?? 0));
  if (!layers.length) layout.left = layout.right = 0;
  layout.height = layout.rows.at(-1)?.bottom ?? 0;
  return layout;
}

function rowsBetween({rows}, top, bottom) {
  const firstEndingBelow = (y) => {
    let low = 0;
    for (let high = rows.length; low < high;) {
      const middle = (low + high) >> 1;
      if (rows[middle].end < y) low = middle + 1;
      else high = middle;
    }
    return low;
  };
  return rows.slice(firstEndingBelow(top), firstEndingBelow(bottom) + 1);
}

// The node or the value at a point, or what the line there leads to.
function hitTest(layout, x, y) {
  for (const box of rowsBetween(layout, y, y)[0]?.boxes ?? []) {
    const depth = y - box.y;
    if (Math.abs(x - box.x) <= box.width / 2 && depth >= 0 && depth <= box.height) {
      const line = box.lines[Math.floor((depth - BOX.title - 2) / BOX.line) - 1];
      return line?.leadsTo ?? box.item;
    }
    if (depth < box.height || depth > box.height + LABEL.top + LABEL.height) continue;
    const label = box.labels.find(({offset, width}) => Math.abs(x - box.x - offset) <= width / 2);
    if (label) return label.value;
  }
  return null;
}
