// The toolbar of a model that cuts objects out, and its keys. Each button names its own in `aria-keyshortcuts`.

import {
  applyPlan, can, newId, planBehind, planCopy, planFlip, planInFront, planRemove, planResize, selection, session
} from "../state/index.js";
import { isDragging } from "../ui/drag.js";
import { byId, hasModifier, isCovered, isTyping, setShown } from "../ui/elements.js";
import { exportSlot, keepSlot } from "./slot-files.js";

const GROWTH = 1.15;
// On most keyboards + needs Shift, and this is the same key without.
const ALIASES = { "=": "+" };

function copy(slot) {
  const key = newId();
  selection.setOnArrival(key);
  applyPlan(planCopy(slot, key));
}

/** By a button's `data-action`. Each is given the selected object. */
const ACTIONS = {
  copy,
  smaller: (slot) => applyPlan(planResize(slot, 1 / GROWTH)),
  larger: (slot) => applyPlan(planResize(slot, GROWTH)),
  flip: (slot) => applyPlan(planFlip(slot)),
  front: (slot) => applyPlan(planInFront(slot)),
  behind: (slot) => applyPlan(planBehind(slot)),
  keep: (slot) => keepSlot(session.step, session.step.prompt.indexOf(slot)),
  export: (slot, control) => exportSlot(slot.key, control),
  remove: (slot) => applyPlan(planRemove(slot)),
};

const controls = [...byId("toolbar").querySelectorAll("[data-action], [data-tool]")];

function isAvailable({ dataset: { action, tool } }) {
  const { slot } = selection;
  // A library's object is in the library already.
  return tool === "box" || Boolean(slot && !(action === "keep" && slot.id));
}

function press(control) {
  const { action, tool } = control.dataset;
  if (!isAvailable(control)) return;
  if (tool) selection.use(tool === selection.tool ? null : tool);
  else ACTIONS[action](selection.slot, control);
}

function render() {
  setShown("toolbar", can(session.model, "outline"));
  setShown("transform-tools", can(session.model, "transform"));
  for (const control of controls) {
    // Not `disabled`, which would drop the keyboard's focus when the object is removed.
    control.ariaDisabled = !isAvailable(control);
    if (control.dataset.tool) control.ariaPressed = control.dataset.tool === selection.tool;
  }
}

for (const control of controls) control.onclick = () => press(control);
addEventListener("keydown", (event) => {
  if (event.defaultPrevented || hasModifier(event) || isDragging() || isTyping(event) || isCovered()) return;
  const key = ALIASES[event.key] ?? event.key?.toUpperCase();
  const control = controls.find(({ ariaKeyShortcuts }) => ariaKeyShortcuts.replace("Plus", "+") === key);
  if (!control?.offsetParent || !isAvailable(control)) return;
  event.preventDefault();
  press(control);
});
session.on("step", render);
selection.on("change tool", render);
