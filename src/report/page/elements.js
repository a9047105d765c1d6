// The pieces of the panel. Text only ever becomes text nodes, so no name can act as markup.

// `kind` is a tag with any classes, "div.pair.narrow". Children that are false or null are left
// out.
function element(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  made.append(...children.flat().filter(Boolean));
  return made;
}

function action(text, onClick) {
  const link = element("a", text);
  link.href = "#";
  link.addEventListener("click", (event) => {
    event.preventDefault();
    onClick();
  });
  return link;
}

const addressOf = (item) => `#${item.kind}=${item.number}`;

// To a node, a value or a graph.
function linkTo(item, text = item.name) {
  return Object.assign(element("a", text || "(no name)"), {href: addressOf(item)});
}

const faint = (...children) => element("span.faint", ...children);
const pair = (label, ...content) =>
  element("div.pair", element("div", label), element("div", ...content));

function figures(entries) {
  const cells = entries.filter(Boolean).map(([amount, label]) =>
                                              element("div", element("b", amount), faint(label)));
  return element("div.figures", cells);
}

// On one line. Names differ at their ends, so a long one loses its start.
function clipped(content) {
  const line = element("span.clipped", element("bdi", content));
  return Object.assign(line, {title: line.textContent});
}

// A line with a bar behind it.
function shareLine(name, amount, share) {
  const bar = element("i");
  bar.style.width = `${100 * (share || 0)}%`;
  return element("div.share", bar, name, element("span.amount", amount));
}

// Nothing if there are no items. A long list grows on demand.
function section(heading, items, makeLine, first = 12) {
  if (!items.length) return null;
  const list = element("section", element("h2", heading));
  const extend = (start, count) => {
    const end = Math.min(start + count, items.length);
    for (let index = start; index < end; index++) list.append(makeLine(items[index], index));
    if (end === items.length) return;
    const more = element("p", action(`${wholeText(items.length - end)} more…`, () => {
                           more.remove();
                           extend(end, 200);
                         }));
    list.append(more);
  };
  extend(0, items.length <= first + 2 ? items.length : first);
  return list;
}
