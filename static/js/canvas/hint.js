// The line above the picture that says what to try.

import { can, carriedBy, hasCompany, isPerson, isUntouched, library, selection, session } from "../state/index.js";
import { byId, setText } from "../ui/elements.js";

const DEFAULT = byId("hint").textContent;
const BY_ARRANGEMENT = {
  scattered: "Drop a tile on the floor or on an object. Drag objects about.",
  tower: "Drop a tile on a block, above the tower or beside it.",
};
const hasMouse = matchMedia("(hover: hover)").matches;
const SELECTED = hasMouse
  ? "Click a tile to replace this object. Arrows move it; Delete removes it."
  : "Tap a tile to replace this object, or drag it away.";
const CLICK = hasMouse ? "Click" : "Tap";
const BY_TOOL = {
  include: `${CLICK} what the selection lacks.`,
  exclude: `${CLICK} what does not belong to the selection.`,
  box: "Drag a box around an object.",
};
const OUTLINED = hasMouse
  ? "Drag it, or click a tile to replace it. Shift-click adds; Alt-click takes away."
  : "Drag it or its corner, or tap a tile to replace it.";
const FOR_PEOPLE = `Drop a tile on a person, or ${CLICK.toLowerCase()} it for the largest.`;
const UNOUTLINED = `${CLICK} anything to select it, or drop a tile on the picture.`;

function ofSelected(slot) {
  const { step } = session;
  const part = library.isOfPerson(library.concept) && library.label(library.concept).toLowerCase();
  if (slot.person || (part && isPerson(slot))) return `${CLICK} a tile to change this person’s ${part || slot.concept}.`;
  if (!isUntouched(step, slot) || !hasCompany(step, slot)) return OUTLINED;
  return `${library.nameOf(slot)}, with ${library.listOf(carriedBy(step, slot)) || "what it carries"}. Press Alone to leave that behind.`;
}

const unselected = () => (library.isOfPerson(library.concept) ? FOR_PEOPLE : UNOUTLINED);

function hint() {
  if (can(session.model, "outline")) return BY_TOOL[selection.tool] ?? (selection.slot ? ofSelected(selection.slot) : unselected());
  if (selection.key) return SELECTED;
  // A photograph's tile shows more than its part, so it needs saying which will be taken.
  if (can(session.model, "keep_pixels") && library.concept) {
    return `Drag a tile here, or ${CLICK.toLowerCase()} it, to borrow its ${library.label(library.concept).toLowerCase()}.`;
  }
  return BY_ARRANGEMENT[session.model.arrangement] ?? DEFAULT;
}

const render = () => setText("hint", hint());
library.on("concepts change", render);
selection.on("change tool", render);
session.on("step", render);
