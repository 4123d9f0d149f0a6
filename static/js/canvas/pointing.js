// Clicks and boxes on the picture, for a model that outlines whatever is pointed at.

import { can, correction, isGround, outlining, selection, session, showsOwnBackground, stepDown } from "../state/index.js";
import { draggable } from "../ui/drag.js";
import { byId } from "../ui/elements.js";
import { panel } from "../ui/panel.js";
import { boxItem, pointOn } from "./boxing.js";
import { objectAt } from "./moving.js";
import { aim, picture, slotUnder, toolOf } from "./stage.js";

/** {key, point}: the last click on an object, which says which piece of it is meant. */
let clicked = {};

/** Selects what a selector picks. Resolves to whether that is only the background. */
function select(selector) {
  const edit = outlining(selector);
  selection.setOnArrival(edit.args.key);
  return session.edit(edit);
}

/** The key of the selected object, which an earlier click may have yet to outline. */
const meantKey = () => session.picture.edits.findLast(({ kind }) => kind === "select")?.args.key ?? selection.key;

export const selectLess = (key) => session.edit(stepDown(key, key === clicked.key ? clicked.point : undefined));

picture.addEventListener("click", async (event) => {
  if (!can(session.model, "outline")) return;
  const tool = toolOf(event, selection.tool);
  const point = pointOn(picture, event);
  if (["include", "exclude"].includes(tool) && meantKey()) return session.edit(correction(meantKey(), tool, point));
  // The first click of the two has selected the object.
  if (event.detail === 2 && meantKey() && !selection.slot?.person) return session.edit(stepDown(meantKey(), point));
  const slot = await slotUnder(event);
  if (!slot) return;
  clicked = { key: slot.key, point };
  if (!isGround(slot)) return panel.browse(slot);
  // A click on the background first clears the selection.
  const hadSelection = selection.key !== null;
  selection.set(null);
  const isBare = !showsOwnBackground(session.step) || (await select({ at: point }));
  if (isBare && !hadSelection) panel.browse(slot);
});

draggable(picture, (press) => {
  if (!can(session.model, "outline")) return null;
  // A finger on the background scrolls the page, unless Box is pressed.
  if (selection.tool !== "box" && (press.pointerType === "touch" || objectAt(press) || aim(press).slot?.person)) return null;
  return boxItem(picture, "box", press, (box) => {
    selection.use(null);
    select({ box });
  });
});

selection.on("tool", () => (byId("frame").dataset.tool = selection.tool ?? ""));
