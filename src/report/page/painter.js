// Draws the part of a layout that is in view.

// Below these scales, small text and then all text would be a blur.
const SMALL_TEXT_SCALE = 0.45;
const TEXT_SCALE = 0.28;

const FAMILIES = [
  {
    hue: 214,
    names: /Conv|Gemm|MatMul|Einsum|Attention|^(LSTM|GRU|RNN)$|Classifier|Regressor|Ensemble/
  },
  {hue: 152, names: /Norm|^LRN$/},
  {hue: 186, names: /Pool|^Reduce|^Arg(Max|Min)$|^(Resize|Upsample|TopK)$/},
  {hue: 28, names: /elu|Sigmoid|Tanh|Soft|Swish|^(Clip|Erf|Mish)$/},
  {hue: 328, names: /Quant|^Cast/},
  {hue: 48, names: /^(Add|Sub|Mul|Div|Pow|Sqrt|Exp|Log|Neg|Abs|Sum|Mean|Min|Max|Where|Sin|Cos)$/},
];
const NESTING_HUE = 268;
const HEAT_HUE = 12;

const SHADINGS = {
  operator: {label: "Colour by operator"},
  time: {label: "Colour by time", amount: (node) => node.time},
  multiplyAdds: {label: "Colour by multiply-adds", amount: (node) => node.multiplyAdds},
  bytes: {label: "Colour by weights", amount: (node) => node.bytes},
};

class Painter {
  constructor(model) {
    this.model = model;
    this.shading = SHADINGS.operator;
    this.selected = null;
    this.matches = new Set();
  }

  // Call it when the layout, the shading, the costs or the colour scheme change.
  prepare(layout) {
    this.layout = layout;
    const style = getComputedStyle(document.documentElement);
    const names = ["ground", "card", "ink", "faint", "rule", "wire", "accent", "wash", "alarm"];
    this.colors =
      Object.fromEntries(names.map((name) => [name, style.getPropertyValue(`--${name}`)]));
    this.isDark = matchMedia("(prefers-color-scheme: dark)").matches;
    const {amount} = this.shading;
    this.largest =
      amount && layout.graph.nodes.reduce((most, node) => Math.max(most, amount(node)), 0);
  }

  // A hue and a strength from 0 to 1, or null for grey.
  tintOf(box) {
    if (box.kind !== "node") return null;
    const node = box.item;
    if (this.shading.amount) {
      const amount = this.shading.amount(node);
      return amount > 0 ? [HEAT_HUE, Math.sqrt(amount / this.largest)] : null;
    }
    const {operator} = node;
    operator.hue ??= FAMILIES.find(({names}) => names.test(operator.name))?.hue ?? 0;
    const hue = node.graphs.length ? NESTING_HUE : operator.hue;
    return hue ? [hue, 0.4] : null;
  }

  headColor(box) {
    const tint = this.tintOf(box);
    if (!tint) return this.colors.rule;
    const [hue, strength] = tint;
    return this.isDark ? `hsl(${hue} ${25 + 50 * strength}% ${22 + 20 * strength}%)`
                       : `hsl(${hue} 80% ${96 - 30 * strength}%)`;
  }

  // For a box that is too small to have parts.
  solidColor(box) {
    if (this.matches.has(box.item) || box.item === this.selected) return this.colors.accent;
    const tint = this.matches.size ? null : this.tintOf(box);
    if (!tint)
      return this.shading.amount || this.matches.size ? this.colors.rule : this.colors.wire;
    return `hsl(${tint[0]} 70% 55% / ${this.shading.amount ? 0.15 + 0.85 * tint[1] : 1})`;
  }

  // `view` has the edges of what is visible, and the scale.
  paint(pen, view) {
    this.pen = pen;
    const rows = rowsBetween(this.layout, view.top - 20, view.bottom + 20);
    this.paintLinks(rows, view, this.colors.wire, 1.2, () => true);
    if (this.selected) {
      const box = this.layout.boxOf.get(this.selected);
      const feeding = new Set(box?.up.map((link) => link.wire));
      const isLit = ({wire, to}) => wire.value === this.selected ||
        (box?.kind === "node" && wire.source === box) || to === box ||
        (to.kind === "bend" && feeding.has(wire) && to.rank < box.rank);
      this.paintLinks(rows, view, this.colors.accent, 2, isLit);
      this.paintJumps(box ?? this.layout.wireOf.get(this.selected)?.source);
    }
    pen.textBaseline = "middle";
    for (const {boxes} of rows) {
      for (const box of boxes) {
        if (box.x + box.breadth < view.left || box.x - box.breadth > view.right) continue;
        if (view.scale >= TEXT_SCALE) this.paintBox(box, view.scale >= SMALL_TEXT_SCALE);
        else
          this.fill(this.solidColor(box), box.x - box.width / 2, box.y, box.width, box.height, 0);
      }
    }
  }

  // Each link is stroked alone: one path of many crossing curves is far slower to fill.
  paintLinks(rows, view, color, width, isWanted) {
    const {pen} = this;
    pen.strokeStyle = pen.fillStyle = color;
    pen.lineWidth = Math.max(width, (0.4 * width) / view.scale);
    for (const {links, top, bottom, end} of rows) {
      const drawn = new Set();
      for (const link of links) {
        const {startX, endX, from, to} = link;
        if (Math.max(startX, endX) < view.left || Math.min(startX, endX) > view.right) continue;
        if (!isWanted(link) || (links.length > 200 && isRepeat(link, view, drawn))) continue;
        const tip = to.kind === "bend" || view.scale < TEXT_SCALE ? 0 : 6;
        pen.beginPath();
        pen.moveTo(startX, from.kind === "bend" ? top : top + from.height);
        pen.lineTo(startX, bottom);
        const middle = (bottom + end - tip) / 2;
        pen.bezierCurveTo(startX, middle, endX, middle, endX, end - tip);
        pen.stroke();
        if (tip) this.paintArrow(endX, end);
      }
    }
  }

  paintArrow(x, y) {
    const {pen} = this;
    pen.beginPath();
    pen.moveTo(x, y);
    pen.lineTo(x - 3.5, y - 7);
    pen.lineTo(x + 3.5, y - 7);
    pen.fill();
  }

  paintJumps(box) {
    if (!box) return;
    const {pen} = this;
    pen.lineWidth = 1;
    pen.beginPath();
    for (const {wire, target} of [...box.jumpsIn, ...box.jumpsOut].slice(0, 100)) {
      const {source} = wire;
      const [startX, endX] = [source.x + source.width / 2, target.x + target.width / 2];
      pen.moveTo(startX, source.y + source.height - 10);
      pen.bezierCurveTo(startX + 120, source.y + source.height, endX + 120, target.y, endX,
                        target.y + 10);
    }
    pen.stroke();
  }

  fill(color, x, y, width, height, radius) {
    const {pen} = this;
    pen.fillStyle = color;
    if (!radius) return pen.fillRect(x, y, width, height);
    pen.beginPath();
    pen.roundRect(x, y, width, height, radius);
    pen.fill();
  }

  write(text, font, color, x, y, align) {
    Object.assign(this.pen, {font: FONTS[font], fillStyle: color, textAlign: align});
    this.pen.fillText(text, x, y);
  }

  paintBox(box, hasSmallText) {
    const {pen, colors} = this;
    const {width, height, y} = box;
    const left = box.x - width / 2;
    const isNode = box.kind === "node";
    const radius = isNode ? 6 : 18;
    const isSelected = box.item === this.selected;
    const isMatch = this.matches.has(box.item);
    if (isMatch) this.fill("#ffc83c99", left - 5, y - 5, width + 10, height + 10, radius + 5);
    this.fill(isNode ? colors.card : colors.wash, left, y, width, height, radius);
    if (isNode) this.fill(this.headColor(box), left, y, width, BOX.title, [radius, radius, 0, 0]);
    pen.strokeStyle = isSelected ? colors.accent
      : box.kind === "missing"   ? colors.alarm
                                 : colors.wire;
    pen.lineWidth = isSelected ? 2.5 : 1;
    pen.setLineDash(box.kind === "outer" || box.kind === "missing" ? [4, 3] : []);
    pen.beginPath();
    pen.roundRect(left, y, width, height, radius);
    pen.stroke();
    pen.setLineDash([]);

    const room = width - 2 * BOX.padding;
    const [x, align] = isNode ? [left + BOX.padding, "left"] : [box.x, "center"];
    box.fittedTitle ??= fitEnd(box.title, "title", room);
    this.write(box.fittedTitle, "title", colors.ink, x, y + (isNode ? 13 : 16), align);
    if (!hasSmallText) return;
    box.fittedName ??= fitEnd(box.name, "small", room);
    this.write(box.fittedName, "small", colors.faint, x, y + BOX.title + (isNode ? 10 : 8), align);
    [...box.lines, ...this.costLines(box)].forEach(
      ({left: text, right, leadsTo, isFaint}, index) => {
        const middle = y + BOX.title + 10 + (index + 1) * BOX.line;
        const fitted = fitEnd(text, "small", room - (right ? textWidth(right, "small") + 6 : 0));
        this.write(fitted, "small",
                   leadsTo     ? colors.accent
                     : isFaint ? colors.faint
                               : colors.ink,
                   x, middle, "left");
        this.write(right, "small", colors.faint, x + room, middle, "right");
      });
    this.paintLabels(box);
  }

  costLines({item: node, showsCount, showsTime}) {
    const lines = [];
    if (showsCount) {
      const count = node.uncounted && !node.multiplyAdds ? "?" : countText(node.multiplyAdds);
      lines.push({left: count, right: "multiply-adds"});
    }
    const head = showsTime && !node.time && fusedInto(node);
    if (head) lines.push({left: `fused with ${head.operator.name}`, right: "", isFaint: true});
    else if (showsTime)
      lines.push({left: timeText(node.time), right: percentText(node.time, this.model.time)});
    return lines;
  }

  paintLabels(box) {
    const {colors} = this;
    const top = box.y + box.height + LABEL.top;
    for (const {text, value, width, offset} of box.labels) {
      if (!text) continue;
      const isLit = value === this.selected || box.item === this.selected;
      const x = box.x + offset;
      this.fill(this.matches.has(value) ? "#ffc83c99" : colors.ground, x - width / 2, top, width,
                LABEL.height, 4);
      this.write(text, "small", isLit ? colors.accent : colors.faint, x,
                 top + LABEL.height / 2 + 0.5, "center");
    }
    const right = box.x + box.width / 2 + 3;
    if (box.jumpsOut.length)
      this.write("▸", "title", colors.accent, right, box.y + box.height - 10, "left");
  }
}

// Of a fan of thousands of links, those that would look the same are drawn once.
function isRepeat({startX, endX}, view, drawn) {
  const column = (x) => {
    const beyond = Math.max(view.left - x, x - view.right, 0) * view.scale;
    if (!beyond) return Math.round((x * view.scale) / 3);
    return `${x < view.left ? "left" : "right"} ${Math.round(4 * Math.log2(beyond))}`;
  };
  const key = `${column(startX)} ${column(endX)}`;
  return drawn.has(key) || !drawn.add(key);
}

// Names differ at their ends, so a long one loses its start.
function fitEnd(text, font, room) {
  let kept = text.slice(-80);
  if (kept === text && textWidth(text, font) <= room) return text;
  ruler.font = FONTS[font];
  while (kept && ruler.measureText(`…${kept}`).width > room) kept = kept.slice(1);
  return `…${kept}`;
}
