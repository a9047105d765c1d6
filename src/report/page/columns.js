// Gives each place its x, by the method of Brandes and Köpf: places are aligned with a median
// neighbour into vertical blocks, once towards each corner, and the four results are averaged.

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

function alignable(place, side, end) {
  const links = place[side];
  const straight = links.find((link) => link.isStraight);
  if (straight) return [straight];
  const free = links.filter((link) => !link[end].goesOn[side === "up" ? "down" : "up"]);
  return free.sort((a, b) => a[end].order - b[end].order);
}

// Returns the first place of each place's block.
function alignBlocks(rows, count, side, direction) {
  const end = side === "up" ? "from" : "to";
  const roots = Int32Array.from({ length: count }, (_, id) => id);
  for (const row of rows) {
    let bound = -Infinity;
    for (const place of row) {
      const links = (place.alignable[side] ??= alignable(place, side, end));
      const middle = (links.length - 1) / 2;
      for (let turn = 0; links.length && turn < 2; turn++) {
        const link = links[direction > 0 === (turn === 0) ? Math.floor(middle) : Math.ceil(middle)];
        if (link.yields || direction * link[end].order <= bound) continue;
        bound = direction * link[end].order;
        roots[place.id] = roots[link[end].id];
        break;
      }
    }
  }
  return roots;
}

// Blocks go as far left as they can, and then close up to their right neighbours.
function packBlocks(rows, roots) {
  const count = roots.length;
  const waiting = new Int32Array(count);
  // Lists by block of the places that have a right neighbour, linked through `next`.
  const first = new Int32Array(count).fill(-1);
  const next = new Int32Array(count);
  const neighbour = new Int32Array(count);
  const distance = new Float64Array(count);
  for (const row of rows) {
    for (let i = 1; i < row.length; i++) {
      const { id } = row[i - 1];
      neighbour[id] = roots[row[i].id];
      distance[id] = separation(row[i - 1], row[i]);
      waiting[neighbour[id]]++;
      next[id] = first[roots[id]];
      first[roots[id]] = id;
    }
  }
  const xs = new Float64Array(count);
  const sorted = [];
  roots.forEach((root, id) => root === id && !waiting[id] && sorted.push(id));
  for (const block of sorted) {
    for (let id = first[block]; id >= 0; id = next[id]) {
      xs[neighbour[id]] = Math.max(xs[neighbour[id]], xs[block] + distance[id]);
      if (!--waiting[neighbour[id]]) sorted.push(neighbour[id]);
    }
  }
  for (const block of sorted.reverse()) {
    let room = Infinity;
    for (let id = first[block]; id >= 0; id = next[id]) {
      room = Math.min(room, xs[neighbour[id]] - distance[id]);
    }
    if (room < Infinity) xs[block] = room;
  }
  return xs.map((_, id) => xs[roots[id]]);
}

function placeTowards(layers, count, side, direction) {
  const rows = direction > 0 ? [...layers] : layers.map((layer) => [...layer].reverse());
  if (side === "down") rows.reverse();
  const xs = packBlocks(rows, alignBlocks(rows, count, side, direction)).map((x) => direction * x);
  const least = xs.reduce((a, b) => Math.min(a, b), Infinity);
  const most = xs.reduce((a, b) => Math.max(a, b), -Infinity);
  return { xs, direction, least, most };
}

function placeColumns(layers) {
  const places = layers.flat();
  const isStraight = (link) => link.isStraight;
  places.forEach((place, id) => {
    place.id = id;
    place.alignable = { up: null, down: null };
    place.goesOn = { up: place.up.some(isStraight), down: place.down.some(isStraight) };
  });
  layers.forEach(markYieldingLinks);
  const tries = ["up", "down"].flatMap((side) =>
    [1, -1].map((direction) => placeTowards(layers, places.length, side, direction)),
  );
  const narrowest = tries.reduce((a, b) => (b.most - b.least < a.most - a.least ? b : a));
  const shifts = tries.map(({ direction, least, most }) =>
    direction > 0 ? narrowest.least - least : narrowest.most - most,
  );
  for (const place of places) {
    const [a, b, c, d] = tries.map(({ xs }, i) => xs[place.id] + shifts[i]);
    place.x = (a + b + c + d - Math.min(a, b, c, d) - Math.max(a, b, c, d)) / 2;
  }
}
