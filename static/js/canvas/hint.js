// The line above the picture that says what to try.

import { byId } from "../ui/elements.js";

const HINTS = {
  scattered: "Drop a tile on the floor or on an object. Drag objects about.",
  tower: "Drop a tile on a block, above the tower or beside it.",
};

export function mountHint(session, shelf, selection) {
  const hint = byId("hint");
  const usual = hint.textContent;
  const selected = matchMedia("(hover: hover)").matches
    ? "Click a tile to replace this object. Arrows move it; Delete removes it."
    : "Tap a tile to replace this object, or drag it away.";

  function text() {
    if (selection.key) return selected;
    // A photograph's tile shows a whole person, so it needs saying which part will be taken.
    if (session.model.keeps_pixels && shelf.concept) {
      return `Drag a tile here, or click it, to borrow its ${shelf.label(shelf.concept).toLowerCase()}.`;
    }
    return HINTS[session.model.arrangement] ?? usual;
  }

  const render = () => (hint.textContent = text());
  shelf.addEventListener("concepts", render);
  shelf.addEventListener("change", render);
  session.addEventListener("step", render);
  selection.addEventListener("change", render);
}
