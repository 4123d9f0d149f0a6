// The line above the picture that says what to try.

import { can, library, selection, session } from "../state/index.js";
import { byId, setText } from "../ui/elements.js";

const DEFAULT = byId("hint").textContent;
const BY_ARRANGEMENT = {
  scattered: "Drop a tile on the floor or on an object. Drag objects about.",
  tower: "Drop a tile on a block, above the tower or beside it.",
};
const SELECTED = matchMedia("(hover: hover)").matches
  ? "Click a tile to replace this object. Arrows move it; Delete removes it."
  : "Tap a tile to replace this object, or drag it away.";

function hint() {
  if (selection.key) return SELECTED;
  // A photograph's tile shows a whole person, so it needs saying which part will be taken.
  if (can(session.model, "keep_pixels") && library.concept) {
    return `Drag a tile here, or click it, to borrow its ${library.label(library.concept).toLowerCase()}.`;
  }
  return BY_ARRANGEMENT[session.model.arrangement] ?? DEFAULT;
}

const render = () => setText("hint", hint());
library.on("concepts change", render);
selection.on("change", render);
