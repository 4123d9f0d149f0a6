// Builds DOM nodes. Strings become text nodes, so a user's words are never read as markup.

export const byId = (id) => document.getElementById(id);

export const isTyping = ({ target }) => target.matches?.("textarea, select, input:not([type=range], [type=checkbox])");

export const isInDialog = () => document.querySelector("dialog[open]") !== null;

/** Whether a dialog or a menu has the keys. */
export const isCovered = () => isInDialog() || document.querySelector(":popover-open") !== null;

/** `on…` keys are listeners and the rest attributes. Null attributes and false or null children are left out. */
export function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value != null) node.setAttribute(name, value);
  }
  node.append(...children.filter(Boolean));
  return node;
}

/** The children that show a text of the server's, which writes commands between backticks. */
export const withCode = (text) => text.split("`").map((piece, i) => (i % 2 ? element("code", {}, piece) : piece));

/** A picture inside a labelled control. The browser's own image drag would cancel ours. */
export const thumbnail = (src) => element("img", { src, alt: "", draggable: false });

export function icon(name) {
  const namespace = "http://www.w3.org/2000/svg";
  const svg = document.createElementNS(namespace, "svg");
  svg.setAttribute("class", "icon");
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(document.createElementNS(namespace, "use")).setAttribute("href", `#icon-${name}`);
  return svg;
}

export function iconButton(name, label, attributes) {
  const button = element("button", { type: "button", title: label, "aria-label": label, ...attributes }, icon(name));
  button.classList.add("icon-button");
  return button;
}

/** Replaces a container's children. The keyboard's focus moves to the control that takes its holder's place. */
export function refill(container, children) {
  const controls = () => [...container.querySelectorAll("button")];
  const position = controls().indexOf(document.activeElement);
  const name = document.activeElement?.dataset.control;
  container.replaceChildren(...children);
  if (position < 0) return;
  const now = controls();
  const heir = (name && now.find((control) => control.dataset.control === name)) || now[position] || now.at(-1);
  heir?.focus({ preventScroll: true });
}

/** Scrolls a strip sideways to one of its children, without moving the page as `scrollIntoView` would. */
export function reveal(strip, child) {
  const outer = strip.getBoundingClientRect();
  const inner = child.getBoundingClientRect();
  strip.scrollLeft += Math.max(0, inner.right + 8 - outer.right) + Math.min(0, inner.left - 8 - outer.left);
}
