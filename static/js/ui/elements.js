// Finds, builds and updates DOM nodes. Strings become text nodes, so a user's words are never read as markup.

export const byId = (id) => document.getElementById(id);

export const onClick = (id, listener) => byId(id).addEventListener("click", listener);

export const setText = (id, text) => byId(id).replaceChildren(text ?? "");

export const fill = (id, children) => byId(id).replaceChildren(...children);

export function setShown(id, shown) {
  byId(id).hidden = !shown;
}

/** Gives the style sheet a box of fractions, as `--left`, `--top`, `--right` and `--bottom`. */
export function setBox(id, box) {
  ["left", "top", "right", "bottom"].forEach((side, i) => byId(id).style.setProperty(`--${side}`, `${100 * box[i]}%`));
}

/** Adds listeners, given by event type. */
export function listen(target, listeners, options) {
  for (const [type, listener] of Object.entries(listeners)) target.addEventListener(type, listener, options);
}

export const isTyping = ({ target }) => target.matches?.("textarea, select, input:not([type=range], [type=checkbox], [type=color])");

export const isReadOnly = "readOnly" in document.body.dataset;

export const isDialogOpen = () => document.querySelector("dialog[open]") !== null;

/** Whether a dialog or a menu lies over the page, and has the keys. */
export const isCovered = () => document.querySelector("dialog[open], :popover-open") !== null;

export const hasModifier = (event) => event.altKey || event.ctrlKey || event.metaKey;

/** Whether a pointer event is of a mouse or pen with no button down. */
export const isHover = (event) => event.pointerType !== "touch" && !event.buttons;

/** `on…` keys are listeners and the rest attributes. Null attributes and false or null children are left out. */
export function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    // The page's content security policy forbids the attribute, but not the property.
    else if (name === "style") node.style.cssText = value;
    else if (value != null) node.setAttribute(name, value);
  }
  node.append(...children.filter(Boolean));
  return node;
}

export const button = (attributes, ...children) => element("button", { type: "button", ...attributes }, ...children);

export const listItem = (...children) => element("li", {}, ...children);

export const paragraph = (...children) => element("p", {}, ...children);

export const span = (className, ...children) => element("span", { class: className }, ...children);

/** A picture inside a labelled control. The browser's own image drag would cancel ours. */
export const thumbnail = (src, loading) => element("img", { loading, src, alt: "", draggable: false });

export const lazyThumbnail = (src) => thumbnail(src, "lazy");

export function icon(name) {
  const svg = byId("icon-template").content.firstElementChild.cloneNode(true);
  svg.firstChild.setAttribute("href", `#icon-${name}`);
  return svg;
}

export const iconButton = (name, label, attributes) =>
  button({ class: "icon-button", title: label, "aria-label": label, ...attributes }, icon(name));

/** The children that show a text from the server, which writes commands between backticks. */
export const withCode = (text) => text.split("`").map((piece, i) => (i % 2 ? element("code", {}, piece) : piece));

/** Fills a live region with paragraphs. It is left alone when unchanged, or a screen reader would repeat it. */
export function setWarnings(id, texts) {
  const { dataset } = byId(id);
  if (dataset.texts === texts.join()) return;
  dataset.texts = texts.join();
  fill(id, texts.map((text) => paragraph(...withCode(text))));
}

/** Like `fill`, but a button that had the focus passes it to the one with the same `data-control`, or else position. */
export function refill(id, children) {
  const buttons = () => [...byId(id).querySelectorAll("button")];
  const position = buttons().indexOf(document.activeElement);
  const name = document.activeElement?.dataset.control;
  fill(id, children);
  if (position < 0) return;
  const now = buttons();
  const next = (name && now.find(({ dataset }) => dataset.control === name)) || now[position] || now.at(-1);
  next?.focus({ preventScroll: true });
}

/** Scrolls a strip sideways to one of its children, without moving the page as `scrollIntoView` would. */
export function reveal(child) {
  const strip = child.parentElement;
  const outer = strip.getBoundingClientRect();
  const inner = child.getBoundingClientRect();
  strip.scrollLeft += Math.max(0, inner.right + 8 - outer.right) + Math.min(0, inner.left - 8 - outer.left);
}

/** Where a pointer event is, as [x, y] in fractions of an element. */
export function pointIn(node, { clientX, clientY }) {
  const { left, top, width, height } = node.getBoundingClientRect();
  return [(clientX - left) / width, (clientY - top) / height];
}
