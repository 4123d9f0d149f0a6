// Undo, redo, the history strip and hold-to-compare, with their keys.

import { pngUrl } from "../api/base64.js";
import { session } from "../state/index.js";
import {
  button, byId, isDialogOpen, isTyping, listItem, listen, onClick, refill, reveal, setShown, thumbnail
} from "../ui/elements.js";

const compare = byId("compare");
/** The strip's list items, by step id. */
let items = new Map();

function itemOf({ id, label, picture }) {
  const onclick = () => session.goTo(session.history.steps.findIndex((step) => step.id === id));
  return listItem(button({ title: label, "data-control": id, onclick }, thumbnail(pngUrl(picture))));
}

session.on("step", ({ id }) => {
  const { steps, index } = session.history;
  items = new Map(steps.map((step) => [step.id, items.get(step.id) ?? itemOf(step)]));
  steps.forEach((step, i) => {
    const control = items.get(step.id).firstChild;
    control.ariaLabel = `Step ${i + 1}: ${step.label}`;
    control.ariaCurrent = i === index && "step";
    // Undo and Redo reach every step, so the strip costs the keyboard one stop, not sixty.
    control.tabIndex = i === index ? 0 : -1;
  });
  refill("history", items.values());
  reveal(items.get(id));
});

session.on("change", () => {
  // Not `disabled`, which would drop the keyboard's focus at either end of the history.
  byId("undo").ariaDisabled = !session.canUndo;
  byId("redo").ariaDisabled = !session.canRedo;
});

onClick("undo", () => session.undo());
onClick("redo", () => session.redo());
addEventListener("keydown", (event) => {
  const key = event.key?.toLowerCase();
  if (!(event.ctrlKey || event.metaKey) || !["y", "z"].includes(key)) return;
  if (!session.step || isTyping(event) || (isDialogOpen() && !byId("brush").open)) return;
  event.preventDefault();
  if (key === "y" || event.shiftKey) session.redo();
  else session.undo();
});

function showOriginal(held) {
  setShown("original", held && session.step);
  compare.ariaPressed = held;
}

const release = () => showOriginal(false);
const isCompareKey = ({ key, target }) => key?.toLowerCase() === "c" || (target === compare && [" ", "Enter"].includes(key));

listen(compare, {
  pointerdown: (event) => {
    compare.setPointerCapture(event.pointerId);
    showOriginal(true);
  },
  pointerup: release,
  pointercancel: release,
  blur: release,
  contextmenu: (event) => event.preventDefault(),
});
listen(window, {
  keydown: (event) => isCompareKey(event) && !event.ctrlKey && !event.metaKey && !isTyping(event) && showOriginal(true),
  keyup: (event) => isCompareKey(event) && release(),
  blur: release,
});
