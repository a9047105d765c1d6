// Numbers, shapes and names as text.

function scaled(amount, units) {
  let unit = 0;
  for (; amount >= 999.5 && unit + 1 < units.length; unit++) amount /= 1000;
  return `${Number(amount.toPrecision(3))}${units[unit]}`;
}

const countText = (count) => scaled(count, ["", " K", " M", " G", " T", " P"]);
const bytesText = (bytes) => scaled(bytes, [" B", " kB", " MB", " GB", " TB"]);
const timeText = (microseconds) => scaled(microseconds, [" µs", " ms", " s"]);
const wholeText = (count) => count.toLocaleString("en-US");
const plural = (count, noun) => `${wholeText(count)} ${noun}${count === 1 ? "" : "s"}`;

function percentText(part, whole) {
  return `${(whole > 0 ? (100 * part) / whole : 0).toFixed(1)}%`;
}

// Control characters, and those that turn the direction of text, are spelled out.
function visible(text) {
  return text.replace(/[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g, (character) => {
    const code = character.charCodeAt(0).toString(16);
    return code.length > 2 ? `\\u${code}` : `\\x${code.padStart(2, "0")}`;
  });
}

const visibleLines = (text) => text.split(/\r?\n/).map(visible).join("\n");

const shortened = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

// A size that has no name is "?3".
const sizeText = (size) => visible(String(size)).replace(/\bunknown(?=\d+\b)/g, "?");

// "float32[batch, 3]"
function typeText(value) {
  const type = visible(value.type ?? "unknown type");
  return value.sizes ? `${type}[${value.sizes.map(sizeText).join(", ")}]` : type;
}

function briefSizeText(size) {
  const text = sizeText(size).replace(/^floor\((\([^()]*\)|[^()]*)(\/\d+)\)$/, "⌊$1$2⌋");
  if (/^\?\d+$/.test(text)) return "?";
  if (!/[-+*(]/.test(text)) return shortened(text, 16);
  if (text.length > 20) return "(…)";
  return text.startsWith("⌊") ? text : `(${text})`;
}

// "batch×3", for an edge. The usual type is left out, and so are long expressions.
function shapeText(type, sizes) {
  if (!sizes) return shortened(visible(type ?? ""), 36);
  let shape = sizes.map(briefSizeText).join("×") || "scalar";
  if (sizes.length === 1) shape = `[${shape}]`;
  return type === "float32" || !type ? shape : `${type} ${shape}`;
}

// The elements where they are few, as in calculations of shapes, and otherwise the shape.
function briefText(value, sizes = value.sizes) {
  const elements = value.elements && sizeText(value.elements);
  return elements && elements.length <= 24 ? `= ${elements}` : shapeText(value.type, sizes);
}
