// Clicks, drags and boxes on the donor's picture. Where a model outlines objects, it has the stage's tools.

import { boxItem, pointOn } from "../canvas/boxing.js";
import { regionsOf } from "../canvas/regions.js";
import { toolOf } from "../canvas/stage.js";
import {
  applyPlan, attempt, can, changes, correction, hasCompany, isBackground, isGround, library, lockedSlots, notify, objectWithKey,
  outlining, personMeant, planPart, session, stepAfter, stepDown, stepUp
} from "../state/index.js";
import { draggable, isDragging } from "../ui/drag.js";
import { byId, listen, onClick, setShown } from "../ui/elements.js";
import { donor } from "./donor.js";
import { dragItemOf } from "./parts.js";

const FOUND = "Outlined in the donor. Click it or drag it to take it.";
const LOCKED = "Your background is locked. To take the donor’s, press its Background card.";

const picture = byId("donor-picture");
const toolButtons = [...byId("donor-tools").querySelectorAll("[data-tool]")];
/** As the selection's: see state/selection.js. */
let tool = null;
let highlighted = null;
/** The last press on the chosen object, which says which piece of it is meant. */
let pressed;
/** The donor's outlines change one after another. */
let queue = Promise.resolve();

function use(wanted) {
  tool = wanted;
  for (const control of toolButtons) control.ariaPressed = control.dataset.tool === tool;
  picture.parentElement.dataset.tool = tool ?? "";
}

function highlight(part) {
  if (part === highlighted) return;
  highlighted = part;
  setShown("donor-highlight", part);
  if (part) donor.regions.highlight(part.indices, byId("donor-highlight"));
}

function partUnder(event) {
  const index = donor.regions.under(event, picture);
  return donor.parts.find(({ indices }) => indices[0] === index) ?? donor.parts.find(({ indices }) => indices.includes(index));
}

const isBare = (part) => donor.step.source.outlines && isGround(part.slots[0]);

/** The ground is most of a picture, so a press on it is easily a miss. Only its card overrides a lock. */
const isLockedOut = (part) => isBackground(part) && lockedSlots(session.step).some(isBackground);

function take(part) {
  if (isLockedOut(part)) return notify(LOCKED);
  donor.choose(part.slots[0].key);
  applyPlan(planPart(part));
}

/**
 * Makes an edit of the donor, as `editOf()` gives it when its turn comes, and chooses its object. What the picture has
 * taken of that object follows. `then` is given the object's part, or nothing if there is none.
 */
function outline(editOf, then) {
  const { source } = donor.step;
  const run = async () => {
    if (donor.step?.source !== source) return;
    const edit = editOf();
    const old = edit.args.key === donor.chosenKey && donor.chosenPart.slots[0].bounds;
    const step = await stepAfter(donor, edit, new AbortController().signal);
    const regions = step && (await regionsOf(step));
    if (donor.step?.source !== source) return;
    if (step) donor.show(step, regions, edit.args.key);
    const part = step && donor.chosenPart;
    if (part && old) session.edit(changes.recut(edit.label, { old, slot: part.slots[0] }));
    then?.(part);
  };
  queue = queue.then(async () => {
    picture.parentElement.ariaBusy = true;
    await attempt("Could not outline that in the donor", run);
    picture.parentElement.ariaBusy = false;
  });
}

function click(event) {
  const part = partUnder(event);
  const kind = donor.step.source.outlines && toolOf(event, tool);
  const at = pointOn(picture, event);
  if (["include", "exclude"].includes(kind)) {
    // With no object chosen, the click is for the one that it is on.
    if (!donor.chosenPart && !isBare(part)) donor.choose(part.slots[0].key);
    outline(() => (donor.chosenPart ? correction(donor.chosenKey, kind, at) : outlining({ at })));
  } else if (isBare(part)) {
    // The press may be a miss, so what it finds is only outlined.
    outline(() => outlining({ at }), (found) => (found ? notify(FOUND) : take(part)));
  } else {
    take(part);
  }
}

function selectInBox(box) {
  use(null);
  outline(() => outlining({ box }), () => notify(FOUND));
}

/** The chosen person, or else the largest, if they can be opened into parts. */
function closedPerson() {
  const person = donor.step && can(session.model, "parts") && personMeant(donor.step, donor.chosenKey);
  return person && !person.isOpen ? person : undefined;
}

function openPerson() {
  const person = closedPerson();
  if (person) outline(() => changes.open("Opened Person into parts", { on: person.key }));
}

listen(picture, {
  click,
  pointermove: (event) => {
    if (isDragging()) return;
    const part = partUnder(event);
    highlight(isBare(part) ? null : part);
  },
  pointerleave: () => highlight(null),
});
draggable(picture, (press) => {
  const part = partUnder(press);
  if (tool === "box" || isBare(part)) return boxItem(picture, "donor-box", press, selectInBox);
  if (isLockedOut(part)) return null;
  if (!toolOf(press, tool)) {
    donor.choose(part.slots[0].key);
    pressed = { key: donor.chosenKey, point: pointOn(picture, press) };
  }
  return dragItemOf(part, donor.regions.cutOut(part.indices));
});
for (const control of toolButtons) control.onclick = () => use(control.dataset.tool === tool ? null : control.dataset.tool);
onClick("donor-less", () => {
  const key = donor.chosenKey;
  if (donor.chosenPart) outline(() => stepDown(key, pressed?.key === key ? pressed.point : undefined));
});
onClick("donor-open", openPerson);
onClick("donor-more", () => donor.chosenPart && outline(() => stepUp(donor.chosenKey)));
donor.on("change choice", () => {
  const slot = donor.step && objectWithKey(donor.step, donor.chosenKey);
  const less = slot && hasCompany(donor.step, slot) ? "Alone" : "Piece";
  byId("donor-less").lastChild.textContent = less;
  Object.assign(byId("donor-less"), { ariaDisabled: !slot, ariaLabel: `${less}, in the donor` });
  byId("donor-open").ariaDisabled = !closedPerson();
  byId("donor-more").ariaDisabled = !slot?.wider;
});
addEventListener("keydown", ({ key }) => key === "Escape" && use(null));
donor.on("change", () => {
  highlight(null);
  if (!donor.step) use(null);
  // Whoever opens a donor from a part's tab has come for that part.
  else if (donor.step.id === donor.step.source.id && library.isOfPerson(library.concept)) openPerson();
});
