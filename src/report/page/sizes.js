// The inputs' free sizes, and the expressions over them that count multiply-adds.

const SIZE_FUNCTIONS = {
  floor: Math.floor,
  min: Math.min,
  max: Math.max,
  broadcast: Math.max
};

// A first guess, which the panel shows and lets the user change.
function likelySize(name, axis) {
  if (/^(h|w)$|height|width/i.test(name)) return 224;
  return /batch/i.test(name) || (axis === 0 && !/seq|len|time/i.test(name)) ? 1 : 128;
}

class FreeSizes {
  constructor(inputs) {
    this.entries = new Map();
    for (const input of inputs) {
      input.sizes?.forEach((name, axis) => {
        if (typeof name !== "string" || /^\d+$/.test(name) || this.entries.has(name)) return;
        const text = sizeText(name);
        const label = text.startsWith("?") ? `${text}, axis ${axis} of ${input.name}` : text;
        this.entries.set(name, {label, size: likelySize(name, axis)});
      });
    }
    // A name may hold any character, so names are tried first, and the longest of them first.
    this.names = [...this.entries.keys()].sort((a, b) => b.length - a.length);
    this.results = new Map();
    this.areShown = false;
  }

  // A value's sizes as its edge shows them: as numbers, if the user asked for that.
  shown(sizes) {
    if (!this.areShown) return sizes;
    return sizes?.map((size) => (this.evaluate(size) >= 0 ? this.evaluate(size) : size));
  }

  set(name, size) {
    this.entries.get(name).size = size;
    this.results.clear();
  }

  // NaN for what is unknown, or depends on data.
  evaluate(expression) {
    if (typeof expression !== "string") return expression ?? NaN;
    if (!this.results.has(expression)) this.results.set(expression, this.parse(expression));
    return this.results.get(expression);
  }

  parse(text) {
    let position = 0;
    const take = (word) => text.startsWith(word, position) && (position += word.length) > 0;
    const takeName = (name) => !/\w/.test(text[position + name.length] ?? "") && take(name);
    const closed = (result) => (take(")") ? result : NaN);
    const factor = () => {
      const name = this.names.find(takeName);
      if (name !== undefined) return this.entries.get(name).size;
      if (take("-")) return -factor();
      if (take("(")) return closed(sum());
      for (const [word, apply] of Object.entries(SIZE_FUNCTIONS)) {
        if (!take(`${word}(`)) continue;
        const first = sum();
        return closed(take(",") ? apply(first, sum()) : apply(first));
      }
      const digits = /^\d+/.exec(text.slice(position))?.[0];
      return digits && take(digits) ? Number(digits) : NaN;
    };
    const product = () => {
      for (let result = factor();;) {
        if (take("*")) result *= factor();
        else if (take("/")) result /= factor();
        else return result;
      }
    };
    const sum = () => {
      for (let result = product();;) {
        if (take("+")) result += product();
        else if (take("-")) result -= product();
        else return result;
      }
    };
    const result = sum();
    return position === text.length ? result : NaN;
  }
}
