// The canvas that shows a graph: its camera, and moving that with pointers and the wheel.

const SCALES = {
  least: 0.01,
  most: 3
};
const MARGIN = 28;

const clamp = (number, low, high) => Math.min(Math.max(number, low), high);

class Stage {
  // `onPick` gets what hitTest found, and whether it was a double click.
  constructor(canvas, overviewCanvas, painter, onPick) {
    Object.assign(this, {canvas, painter, onPick, pointers: new Map(), isQueued: false});
    this.overview = new Overview(overviewCanvas, painter, (x, y) => this.moveTo(x, y));
    canvas.addEventListener("wheel", (event) => this.onWheel(event), {passive: false});
    canvas.addEventListener("pointerdown", (event) => this.onPress(event));
    canvas.addEventListener("pointermove", (event) => this.onMove(event));
    for (const type of ["pointerup", "pointercancel"]) {
      canvas.addEventListener(type, (event) => this.pointers.delete(event.pointerId));
    }
    canvas.addEventListener("click", (event) => {
      if (this.dragged < 5 && event.detail < 3) onPick(this.hit(event), event.detail === 2);
    });
    addEventListener("resize", () => this.refresh());
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.refresh());
  }

  // Each graph keeps its layout and its camera, which has the point at the canvas's centre.
  show(graph) {
    this.layout = graph.layout ??= layOut(graph, this.painter.model.freeSizes);
    this.camera = graph.camera ??= this.firstCamera();
    this.refresh();
  }

  fittingScale() {
    const {left, right, height} = this.layout;
    const {clientWidth, clientHeight} = this.canvas;
    const scale =
      Math.min((clientWidth - 2 * MARGIN) / (right - left), (clientHeight - 2 * MARGIN) / height);
    return clamp(scale || 1, SCALES.least, 1);
  }

  // All of a small graph, or else the start of it at a size that can be read.
  firstCamera() {
    const {left, right, height, rows} = this.layout;
    const fitting = this.fittingScale();
    if (fitting >= 0.7 || !rows.length)
      return {x: (left + right) / 2, y: height / 2, scale: fitting};
    const scale = 0.9;
    const depth = this.canvas.clientHeight / scale;
    const xs = rowsBetween(this.layout, 0, depth).flatMap((row) => row.boxes.map((box) => box.x));
    xs.sort((a, b) => a - b);
    const fits = xs.at(-1) - xs[0] + BOX.name < this.canvas.clientWidth / scale;
    const first = rows[0].boxes[rows[0].boxes.length >> 1];
    return {x: fits ? (xs[0] + xs.at(-1)) / 2 : first.x, y: depth / 2 - MARGIN, scale};
  }

  view() {
    const {x, y, scale} = this.camera;
    const halfWidth = this.canvas.clientWidth / scale / 2;
    const halfHeight = this.canvas.clientHeight / scale / 2;
    return {
      left: x - halfWidth,
      right: x + halfWidth,
      top: y - halfHeight,
      bottom: y + halfHeight,
      scale
    };
  }

  refresh() {
    this.painter.prepare(this.layout);
    this.overview.isStale = true;
    this.repaint();
  }

  repaint() {
    if (!this.isQueued) requestAnimationFrame(() => this.paint());
    this.isQueued = true;
  }

  paint() {
    this.isQueued = false;
    const view = this.view();
    const pen = clearedPen(this.canvas);
    pen.scale(view.scale, view.scale);
    pen.translate(-view.left, -view.top);
    this.painter.paint(pen, view);
    this.overview.paint(view);
  }

  // The graph cannot be pushed out of sight.
  moveTo(x, y) {
    this.camera.x = clamp(x, this.layout.left, this.layout.right);
    this.camera.y = clamp(y, 0, this.layout.height);
    this.repaint();
  }

  pan(pixelsX, pixelsY) {
    const {x, y, scale} = this.camera;
    this.moveTo(x + pixelsX / scale, y + pixelsY / scale);
  }

  // The point under the given pixel stays there.
  zoom(factor, pixelX = this.canvas.clientWidth / 2, pixelY = this.canvas.clientHeight / 2) {
    const before = this.camera.scale;
    this.camera.scale = clamp(before * factor, Math.min(this.fittingScale(), 0.25), SCALES.most);
    const growth = this.camera.scale / before - 1;
    this.pan((pixelX - this.canvas.clientWidth / 2) * growth,
             (pixelY - this.canvas.clientHeight / 2) * growth);
  }

  fit() {
    this.camera.scale = this.fittingScale();
    this.moveTo((this.layout.left + this.layout.right) / 2, this.layout.height / 2);
  }

  reveal(box) {
    const {left, right, top, bottom, scale} = this.view();
    const isInView = box.x - box.width / 2 > left && box.x + box.width / 2 < right && box.y > top &&
      box.y + box.height < bottom;
    if (isInView && scale >= SMALL_TEXT_SCALE) return;
    if (scale < SMALL_TEXT_SCALE) this.camera.scale = 0.9;
    this.moveTo(box.x, box.y + box.height / 2);
  }

  hit({offsetX, offsetY}) {
    const {left, top, scale} = this.view();
    return hitTest(this.layout, left + offsetX / scale, top + offsetY / scale);
  }

  // A touchpad's pinch arrives as a wheel with the control key.
  onWheel(event) {
    event.preventDefault();
    const unit = [1, 20, this.canvas.clientHeight][event.deltaMode];
    const [x, y] = [event.deltaX * unit, event.deltaY * unit];
    if (event.ctrlKey || event.metaKey)
      this.zoom(Math.exp(-clamp(y, -25, 25) / 100), event.offsetX, event.offsetY);
    else if (event.shiftKey) this.pan(x || y, 0);
    else this.pan(x, y);
  }

  onPress(event) {
    if (event.button === 2) return;
    this.canvas.setPointerCapture(event.pointerId);
    this.pointers.set(event.pointerId, {x: event.offsetX, y: event.offsetY});
    this.dragged = 0;
  }

  onMove(event) {
    const last = this.pointers.get(event.pointerId);
    if (!last) {
      const hit = this.hit(event);
      this.canvas.style.cursor = hit ? "pointer" : "grab";
      this.canvas.title = shortened(hit?.name ?? "", 300);
      return;
    }
    const now = {x: event.offsetX, y: event.offsetY};
    const other = [...this.pointers.values()].find((pointer) => pointer !== last);
    const distance = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);
    if (other) this.zoom(distance(now, other) / (distance(last, other) || 1), other.x, other.y);
    else this.pan(last.x - now.x, last.y - now.y);
    this.dragged += distance(now, last);
    this.pointers.set(event.pointerId, now);
  }
}
