// Building the page's elements. Names of photos and tags only ever become text, never markup.

const SVG = "http://www.w3.org/2000/svg";

function element(tag, attributes = {}, ...children) {
  const isDrawing = ["svg", "image", "path", "circle"].includes(tag);
  const node = isDrawing ? document.createElementNS(SVG, tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  node.append(...children.flat().filter(Boolean));
  return node;
}

const button = (title, click, attributes = {}) =>
  element("button", { type: "button", "data-key": title, click, ...attributes }, title);
/** A button whose action must not happen twice, as it would on a double click. */
const onceButton = (title, click, attributes) =>
  button(title, (event) => event.detail < 2 && click(), attributes);
const row = (...children) => element("div", { class: "c2i-row" }, ...children);
const hint = (text) => element("p", { class: "c2i-hint" }, text);
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

function textField(label, value, onEnter) {
  // While an input method composes a word, Enter belongs to that.
  const keydown = (event) => event.key === "Enter" && !event.isComposing && onEnter(event);
  const names = { "aria-label": label, "data-key": label, placeholder: label };
  return element("input", { ...names, value, keydown });
}

function choice(label, options, value, change) {
  const items = Object.entries(options).map(([key, title]) =>
    element("option", { value: key, selected: key === value }, title),
  );
  return element("select", { "aria-label": label, "data-key": label, change }, items);
}

function checkbox(label, isTicked, toggle) {
  const change = (event) => {
    event.target.checked = isTicked; // Until the kernel agrees.
    toggle();
  };
  const attributes = { type: "checkbox", "data-key": `box ${label}`, checked: isTicked, change };
  return element("label", {}, element("input", attributes), label);
}

const mark = (outline, kind) =>
  ["c2i-halo", kind].map((name) => element("path", { d: outline, class: name }));

/** A photo with its evidence and what the owner picked. A click gives x and y in its own pixels. */
function photo(card, picked, onPoint) {
  if (card.problem) return element("div", { class: "c2i-broken" }, `Unreadable: ${card.problem}`);
  const { width, height } = card;
  const click = (event) => {
    if (event.detail > 1) return;
    const toPhoto = event.target.ownerSVGElement.getScreenCTM().inverse();
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(toPhoto);
    onPoint([Math.min(Math.max(x, 0), width), Math.min(Math.max(y, 0), height)]);
  };
  const ring = ([cx, cy]) =>
    ["c2i-halo", "c2i-point"].map((name) =>
      element("circle", { cx, cy, r: Math.max(width, height) / 25, class: name }),
    );
  return element(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": card.name },
    element("image", { href: card.picture, width, height, preserveAspectRatio: "none", click }),
    (card.marks ?? []).flatMap(({ outline, isFor }) => mark(outline, isFor ? "c2i-for" : "c2i-against")),
    picked && (picked.outline ? mark(picked.outline, "c2i-point") : ring(picked.point)),
  );
}
