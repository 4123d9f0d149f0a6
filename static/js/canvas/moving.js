// The picture's objects and parts: dragging them about, and the keys that move and remove them.

import { applyPlan, currentSlot, isBackground, planMove, planNudge, planRemove, planShift, selection, session } from "../state/index.js";
import { draggable, isDragging } from "../ui/drag.js";
import { hasModifier, isCovered, isTyping, listen } from "../ui/elements.js";
import { planComplete } from "./complete.js";
import { dragHandlers } from "./dragging.js";
import { aim, cutOutInPlace, hoveredSlot, isMovable, picture } from "./stage.js";

const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const isPart = (slot) => Boolean(slot) && !slot.centre && !isBackground(slot);

/** Removes or moves a slot, if the key asks for that. */
export function handleSlotKey(slot, event) {
  const direction = (isMovable(slot) || isPart(slot)) && DIRECTIONS[event.key];
  if (hasModifier(event) || !(direction || ["Delete", "Backspace"].includes(event.key))) return;
  event.preventDefault();
  // A key that is held down repeats faster than the server draws.
  if (event.repeat && session.busy) return;
  applyPlan(direction ? planNudge(slot, direction) : planRemove(slot));
}

draggable(picture, (press) => {
  const { point: from, slot } = aim(press);
  if (!isMovable(slot) || selection.tool === "box") return null;
  const handlers = dragHandlers((zone, event) => {
    if (zone === "complete") return planComplete({ slot });
    if (zone === "prompt") return null;
    if (zone !== "picture") return planRemove(slot);
    const { point } = aim(event);
    return planMove(slot, slot.centre.map((fraction, axis) => fraction + point[axis] - from[axis]));
  });
  const start = () => {
    selection.set(slot.key);
    return handlers.start();
  };
  return { kind: "object", blocksScroll: true, ...cutOutInPlace(slot), ...handlers, start };
});

// Only the part that the tools act on is dragged, so a slip on any other changes nothing. A finger scrolls the page.
draggable(picture, (press) => {
  const { point: from, slot } = aim(press);
  if (!isPart(slot) || slot.concept !== currentSlot()?.concept || press.pointerType === "touch") return null;
  const planAt = (zone, event) => zone === "picture" && planShift(slot, aim(event).point.map((to, axis) => to - from[axis]));
  return { kind: "object", ...cutOutInPlace(slot), ...dragHandlers(planAt) };
});

const isForPicture = (event) => session.step && !(event.defaultPrevented || isDragging() || isTyping(event) || isCovered());

// A click leaves the focus on a tile or a tab, whose own arrows are for those who came by the keyboard.
let isFocusByClick = false;
const beforeTheTarget = {
  pointerdown: () => (isFocusByClick = true),
  keydown: (event) => {
    if (event.key === "Tab") isFocusByClick = false;
    if (!isFocusByClick || !(event.key in DIRECTIONS) || !isMovable(selection.slot) || !isForPicture(event)) return;
    handleSlotKey(selection.slot, event);
    if (event.defaultPrevented) event.stopPropagation();
  },
};
listen(window, beforeTheTarget, true);

addEventListener("keydown", (event) => {
  if (!isForPicture(event)) return;
  if (event.key === "Escape") return selection.tool ? selection.use(null) : selection.set(null);
  // With nothing selected, Delete takes the object under the pointer, and the arrows still scroll the page.
  const slot = selection.slot ?? (event.key in DIRECTIONS ? null : hoveredSlot());
  if (slot?.centre) handleSlotKey(slot, event);
});
