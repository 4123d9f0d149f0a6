// Clicks and boxes on the picture, for a model that outlines whatever is pointed at.

import { can, selection, session, showsOwnBackground } from "../state/index.js";
import { draggable } from "../ui/drag.js";
import { byId } from "../ui/elements.js";
import { panel } from "../ui/panel.js";
import { boxItem, pointOn } from "./boxing.js";
import { correct, select } from "./outlining.js";
import { aim, picture, slotUnder, toolOf } from "./stage.js";

picture.addEventListener("click", async (event) => {
  if (!can(session.model, "outline")) return;
  const tool = toolOf(event, selection.tool);
  // The object to correct may be one that is still being outlined.
  if (["include", "exclude"].includes(tool) && (selection.key || session.picture.edits.length > 0)) return correct(tool, pointOn(picture, event));
  const slot = await slotUnder(event);
  if (!slot) return;
  if (slot.centre) return panel.browse(slot);
  // A click on the background first clears the selection.
  const hadSelection = selection.key !== null;
  selection.set(null);
  const isBare = !showsOwnBackground(session.step) || (await select({ at: pointOn(picture, event) }));
  if (isBare && !hadSelection) panel.browse(slot);
});

draggable(picture, (press) => {
  if (!can(session.model, "outline")) return null;
  // A finger on the background scrolls the page, unless Box is pressed.
  if (selection.tool !== "box" && (press.pointerType === "touch" || aim(press).slot?.centre)) return null;
  return boxItem(picture, "box", press, (box) => {
    selection.use(null);
    select({ box });
  });
});

selection.on("tool", () => (byId("frame").dataset.tool = selection.tool ?? ""));
