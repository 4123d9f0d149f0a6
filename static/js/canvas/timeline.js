// Undo, redo, the history strip and hold-to-compare, with their keys.

import { byId, element, isInDialog, isTyping, refill, reveal, thumbnail } from "../ui/elements.js";
import { pngUrl } from "../ui/images.js";

function mountStrip(session) {
  const strip = byId("history");
  let items = new Map();
  const itemOf = ({ id, label, picture }) => {
    const onclick = () => session.goTo(session.history.steps.findIndex((step) => step.id === id));
    const attributes = { type: "button", title: label, "data-control": id, onclick };
    return element("li", {}, element("button", attributes, thumbnail(pngUrl(picture))));
  };

  session.addEventListener("step", () => {
    const { steps, index } = session.history;
    items = new Map(steps.map((step) => [step.id, items.get(step.id) ?? itemOf(step)]));
    steps.forEach((step, i) => {
      const button = items.get(step.id).firstChild;
      button.setAttribute("aria-label", `Step ${i + 1}: ${step.label}`);
      button.setAttribute("aria-current", i === index && "step");
      // Undo and Redo reach every step, so the strip costs the keyboard one stop, not sixty.
      button.tabIndex = i === index ? 0 : -1;
    });
    refill(strip, [...items.values()]);
    reveal(strip, items.get(session.step.id));
  });
}

function mountCompare(stage) {
  const button = byId("compare");
  const release = () => stage.compare(false);
  button.addEventListener("pointerdown", (event) => {
    button.setPointerCapture(event.pointerId);
    stage.compare(true);
  });
  for (const type of ["pointerup", "pointercancel", "blur"]) button.addEventListener(type, release);
  button.addEventListener("contextmenu", (event) => event.preventDefault());

  const holds = (event) =>
    event.key?.toLowerCase() === "c" || (event.target === button && [" ", "Enter"].includes(event.key));
  window.addEventListener("keydown", (event) => {
    if (holds(event) && !event.ctrlKey && !event.metaKey && !isTyping(event)) stage.compare(true);
  });
  window.addEventListener("keyup", (event) => holds(event) && release());
  window.addEventListener("blur", release);
}

export function mountTimeline(session, stage) {
  mountStrip(session);
  mountCompare(stage);
  byId("undo").addEventListener("click", () => session.undo());
  byId("redo").addEventListener("click", () => session.redo());
  session.addEventListener("change", () => {
    const { steps, index } = session.history;
    // Not `disabled`, which would drop the keyboard's focus at either end of the history.
    byId("undo").setAttribute("aria-disabled", index <= 0 && !session.busy);
    byId("redo").setAttribute("aria-disabled", index === steps.length - 1);
  });

  window.addEventListener("keydown", (event) => {
    const key = event.key?.toLowerCase();
    if (!(event.ctrlKey || event.metaKey) || !["y", "z"].includes(key)) return;
    if (!session.step || isTyping(event) || isInDialog()) return;
    event.preventDefault();
    if (key === "y" || event.shiftKey) session.redo();
    else session.undo();
  });
}
