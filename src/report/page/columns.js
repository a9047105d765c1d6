// Gives each place its x. Chains and long wires become vertical columns, which are packed about the
// middle, so that a deep graph does not drift sideways. Then columns move to shorten their links.

const TIGHTENING_ROUNDS = 4;
// Large graphs get fewer rounds.
const TIGHTENING_STEPS = 100000;

function separation(a, b) {
  const gap = a.kind === "bend" && b.kind === "bend" ? 10 : 22;
  return (a.breadth + b.breadth) / 2 + gap;
}

// A long wire stays straight, so a link that crosses one is never made vertical.
function markYieldingLinks(layer) {
  for (const direction of [1, -1]) {
    let bound = -Infinity;
    for (const place of direction > 0 ? layer : [...layer].reverse()) {
      for (const link of place.up) {
        const position = direction * link.from.order;
        if (link.isStraight) bound = position;
        else if (position < bound) link.yields = true;
      }
    }
  }
}

// The flow of data goes straight, and calculations of shapes join it from the side.
function leads(link, links) {
  if (links.length > 8) return false;
  return links.every((other) => other === link || (other.wire.isMinor && !link.wire.isMinor));
}

function continuesChain(link) {
  return link.isStraight ||
    (!link.yields && leads(link, link.to.up) && leads(link, link.from.down));
}

// Places that `isVertical` links join, with the links that lead elsewhere. Columns never cross.
function findColumns(layers, isVertical) {
  const columns = [];
  for (const layer of layers) {
    let bound = -1;
    for (const place of layer) {
      const above = place.up.find((link) => link.from.order > bound && isVertical(link))?.from;
      if (above) bound = above.order;
      else columns.push({places: [], ties: [], waiting: 0, x: 0});
      place.column = above?.column ?? columns.at(-1);
      place.column.places.push(place);
      place.layer = layer;
      for (const {from, wire} of place.up) {
        if (from.column === place.column) continue;
        const weight = wire.isMinor ? 1 : 4;
        place.column.ties.push({other: from, weight});
        from.column.ties.push({other: place, weight});
      }
    }
  }
  return columns;
}

// Moves each place by half of its column's distance from one side, when packed against that side.
function packColumns(columns, direction) {
  for (const column of columns) {
    column.x = 0;
    column.waiting = column.places.filter(({layer, order}) => layer[order - direction]).length;
  }
  const ready = columns.filter((column) => !column.waiting);
  for (const column of ready) {
    for (const place of column.places) {
      place.x += (direction * column.x) / 2;
      const next = place.layer[place.order + direction];
      if (!next) continue;
      next.column.x = Math.max(next.column.x, column.x + separation(place, next));
      if (!--next.column.waiting) ready.push(next.column);
    }
  }
}

// The weighted median of the neighbours makes the links shortest. Between two, it stays.
function bestX({ties, places: [{x}]}) {
  ties.sort((a, b) => a.other.x - b.other.x);
  let rest = ties.reduce((sum, {weight}) => sum + weight, 0) / 2;
  const index = ties.findIndex(({weight}) => (rest -= weight) <= 0);
  return clamp(x, ties[index].other.x, ties[rest ? index : index + 1].other.x);
}

function moveColumn(column) {
  let x = bestX(column);
  for (const place of column.places) {
    const [left, right] = [place.layer[place.order - 1], place.layer[place.order + 1]];
    if (left && x < place.x) x = Math.max(x, Math.min(place.x, left.x + separation(left, place)));
    if (right && x > place.x)
      x = Math.min(x, Math.max(place.x, right.x - separation(place, right)));
  }
  for (const place of column.places) place.x = x;
}

function placeColumns(layers) {
  layers.forEach(markYieldingLinks);
  const chains = findColumns(layers, continuesChain);
  packColumns(chains, 1);
  packColumns(chains, -1);
  const count = layers.reduce((sum, layer) => sum + layer.length, 0);
  for (let round = 0; round < Math.min(TIGHTENING_ROUNDS, TIGHTENING_STEPS / count - 1); round++) {
    // Columns that have come into line move as one from then on.
    const found = round ? findColumns(layers, ({from, to}) => from.x === to.x) : chains;
    const columns = found.filter(({ties}) => ties.length);
    // An outer column must wait for inner ones to make room, from either side.
    columns.sort((a, b) => a.places[0].x - b.places[0].x).forEach(moveColumn);
    columns.reverse().forEach(moveColumn);
  }
}
