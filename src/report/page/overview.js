// The whole graph in a strip, like a scroll bar, with the part that is in view marked.

// Sizes a canvas for the screen's pixels, and returns a pen that counts in CSS pixels.
function clearedPen(canvas, width = canvas.clientWidth, height = canvas.clientHeight) {
  const pixels = [width, height].map((size) => Math.max(1, Math.round(size * devicePixelRatio)));
  if (canvas.width !== pixels[0] || canvas.height !== pixels[1])
    [canvas.width, canvas.height] = pixels;
  const pen = canvas.getContext("2d");
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  pen.clearRect(0, 0, width, height);
  return pen;
}

class Overview {
  constructor(canvas, painter, moveTo) {
    Object.assign(this,
                  {canvas, painter, picture: document.createElement("canvas"), isStale: true});
    const follow = (event) => {
      if (!event.buttons) return;
      canvas.setPointerCapture(event.pointerId);
      moveTo((event.offsetX - this.left) / this.scaleX, (event.offsetY - this.top) / this.scaleY);
    };
    canvas.addEventListener("pointerdown", follow);
    canvas.addEventListener("pointermove", follow);
  }

  // A long graph is squeezed, so the two axes have scales of their own.
  drawPicture() {
    const {layout, matches} = this.painter;
    const {clientWidth: width, clientHeight: height} = this.canvas;
    const margin = 8;
    this.scaleX = Math.min((width - 2 * margin) / (layout.right - layout.left), 0.2);
    this.scaleY = Math.min((height - 2 * margin) / layout.height, 0.2);
    this.left = width / 2 - ((layout.left + layout.right) / 2) * this.scaleX;
    this.top = margin;
    const pen = clearedPen(this.picture, width, height);
    // Of the boxes that share a spot, the one that matters most is drawn.
    const spots = new Map();
    for (const box of layout.boxes) {
      const x = this.left + (box.x - box.width / 2) * this.scaleX;
      const y = this.top + box.y * this.scaleY;
      const weight = matches.has(box.item) ? 2 : (this.painter.tintOf(box)?.[1] ?? 0);
      const key = Math.round(y) * 1000 + Math.round(x);
      if (!(spots.get(key)?.weight >= weight)) spots.set(key, {box, x, y, weight});
    }
    for (const {box, x, y} of [...spots.values()].sort((a, b) => a.weight - b.weight)) {
      pen.fillStyle = this.painter.solidColor(box);
      pen.fillRect(x, y, Math.max(box.width * this.scaleX, 3),
                   Math.max(box.height * this.scaleY, 1.5));
    }
    this.isStale = false;
  }

  paint(view) {
    const {clientWidth: width, clientHeight: height} = this.canvas;
    if (!width || !height) return;
    if (this.isStale) this.drawPicture();
    const pen = clearedPen(this.canvas);
    pen.drawImage(this.picture, 0, 0, width, height);
    const left = Math.max(this.left + view.left * this.scaleX, 1);
    const right = Math.min(this.left + view.right * this.scaleX, width - 1);
    const top = Math.max(this.top + view.top * this.scaleY, 1);
    const bottom = Math.min(this.top + view.bottom * this.scaleY, height - 1);
    const frame = [left, top, Math.max(right - left, 4), Math.max(bottom - top, 4)];
    pen.strokeStyle = pen.fillStyle = this.painter.colors.accent;
    pen.strokeRect(...frame);
    pen.globalAlpha = 0.12;
    pen.fillRect(...frame);
    pen.globalAlpha = 1;
  }
}
