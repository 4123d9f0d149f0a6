// Clicks and boxes on the picture, for a model that outlines whatever is pointed at.

import { can, clamp, inPicture, selection, session, showsOwnBackground } from "../state/index.js";
import { draggable } from "../ui/drag.js";
import { byId, pointIn, setBox, setShown } from "../ui/elements.js";
import { panel } from "../ui/panel.js";
import { correct, select } from "./outlining.js";
import { aim, picture, slotUnder, toolOf } from "./stage.js";

const SMALLEST_BOX = 0.01;

const pointOf = (event) => pointIn(picture, event).map((fraction) => clamp(fraction, 0, 1));

function boxBetween(press, event) {
  const [x, y] = pointOf(press);
  const [u, v] = pointOf(event);
  return [Math.min(x, u), Math.min(y, v), Math.max(x, u), Math.max(y, v)];
}

picture.addEventListener("click", async (event) => {
  if (!can(session.model, "outline")) return;
  const tool = toolOf(event);
  // The object to correct may be one that is still being outlined.
  if (["include", "exclude"].includes(tool) && (selection.key || session.picture.edits.length > 0)) return correct(tool, pointOf(event));
  const slot = await slotUnder(event);
  if (!slot) return;
  if (slot.centre) return panel.browse(slot);
  // A click on the background first clears the selection.
  const hadSelection = selection.key !== null;
  selection.set(null);
  const isBare = !showsOwnBackground(session.step) || (await select({ at: pointOf(event) }));
  if (isBare && !hadSelection) panel.browse(slot);
});

draggable(picture, (press) => {
  if (!can(session.model, "outline")) return null;
  // A finger on the background scrolls the page, unless Box is pressed.
  if (selection.tool !== "box" && (press.pointerType === "touch" || aim(press).slot?.centre)) return null;
  return {
    kind: "box",
    blocksScroll: true,
    start() {
      setShown("box", true);
      return () => setShown("box", false);
    },
    over: (_, event) => setBox("box", boxBetween(press, event)),
    drop(_, event) {
      const box = boxBetween(press, event);
      if (Math.min(box[2] - box[0], box[3] - box[1]) < SMALLEST_BOX) return;
      selection.use(null);
      select({ box: inPicture(box) });
    },
  };
});

selection.on("tool", () => (byId("frame").dataset.tool = selection.tool ?? ""));
