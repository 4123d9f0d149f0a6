// The picture's objects and parts: dragging them about, and the keys that move and remove them.

import {
  applyPlan, can, currentSlot, isBackground, planMove, planNudge, planRemove, planShift, selection, session, wearerOf
} from "../state/index.js";
import { draggable, isDragging } from "../ui/drag.js";
import { hasModifier, isCovered, isTyping, listen, pointIn } from "../ui/elements.js";
import { planComplete } from "./complete.js";
import { dragHandlers } from "./dragging.js";
import { foreseen, layerHandlers } from "./layer.js";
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

/** The object that a press would drag: the selected one anywhere in its box, or else the one under it. */
export function objectAt(press) {
  const { point: [x, y], slot: under } = aim(press);
  // A selected part is dragged by itself, and any other with its person.
  if (under?.person && under === selection.slot) return undefined;
  const slot = session.step && wearerOf(session.step, under);
  const selected = !selection.tool && foreseen(selection.key);
  const [left, top, right, bottom] = selected ? selected.bounds : [];
  if (x >= left && x <= right && y >= top && y <= bottom) return selected;
  return isMovable(slot) ? (foreseen(slot.key) ?? slot) : undefined;
}

draggable(picture, (press) => {
  const slot = selection.tool !== "box" && objectAt(press);
  if (!slot) return null;
  const isImmediate = can(session.model, "transform");
  const pointOf = (event) => (isImmediate ? pointIn(picture, event) : aim(event).point);
  const from = pointOf(press);
  const moveTo = (event) => planMove(slot, slot.centre.map((fraction, axis) => fraction + pointOf(event)[axis] - from[axis]));
  const planAt = (zone, event) => {
    if (zone === "complete") return planComplete({ slot });
    if (zone === "prompt") return null;
    return zone === "picture" ? moveTo(event) : planRemove(slot);
  };
  const handlers = isImmediate ? layerHandlers(planAt, moveTo) : { ...cutOutInPlace(slot), ...dragHandlers(planAt) };
  const start = () => {
    selection.set(slot.key);
    return handlers.start();
  };
  return { kind: "object", blocksScroll: true, ...handlers, start };
});

// Only the part that the tools act on is dragged, so a slip on any other changes nothing. A finger scrolls the page.
draggable(picture, (press) => {
  const { point: from, slot } = aim(press);
  const isCurrent = slot?.person ? slot === selection.slot : slot?.concept === currentSlot()?.concept;
  if (!isPart(slot) || !isCurrent || press.pointerType === "touch") return null;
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
  if (slot?.centre || (slot?.person && slot === selection.slot)) handleSlotKey(slot, event);
});
