// The line above the picture that says what to try.

import { byId } from "./elements.js";

const HINTS = {
  scattered: "Drop a tile on the floor or on an object. Drag objects about.",
  tower: "Drop a tile on a block, above the tower or beside it.",
};

export function mountHint(session, selection) {
  const hint = byId("hint");
  const usual = hint.textContent;
  const selected = matchMedia("(hover: hover)").matches
    ? "Click a tile to replace this object. Arrows move it; Delete removes it."
    : "Tap a tile to replace this object, or drag it away.";
  const render = () => (hint.textContent = selection.key ? selected : (HINTS[session.model.arrangement] ?? usual));
  session.addEventListener("step", render);
  selection.addEventListener("change", render);
}
