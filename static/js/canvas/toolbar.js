// The toolbar, which acts on the current slot, and its keys. Each button names its own in `aria-keyshortcuts`.

import {
  applyPlan, can, castsShadow, changes, currentSlot, hasCompany, hasHoles, isBackground, isMoved, isPerson, isPlaced, isUntouched,
  library, newId, newSeed, planBehind, planCopy, planFlip, planInFront, planNudge, planRemove, planReset, planResize, planShadow,
  selection, session, stepUp
} from "../state/index.js";
import { isDragging } from "../ui/drag.js";
import { byId, hasModifier, isCovered, isTyping, onClick, setShown, setText } from "../ui/elements.js";
import { openBrush } from "./brush.js";
import { selectLess } from "./pointing.js";
import { exportSlot, isKeepable, keepSlot } from "./slot-files.js";

// A part has to go on fitting its neighbours, so it takes smaller steps than an object.
const growthOf = ({ centre }) => (centre ? 1.15 : 1.04);
// On most keyboards + needs Shift, and this is the same key without.
const ALIASES = { "=": "+" };

function copy(slot) {
  const key = newId();
  selection.setOnArrival(key);
  applyPlan(planCopy(slot, key));
}

/** By a button's `data-action`. Each is given the current slot. */
const ACTIONS = {
  less: (slot) => selectLess(slot.key),
  more: (slot) => session.edit(stepUp(slot.key)),
  open: (slot) => session.edit(changes.open("Opened Person into parts", { on: slot.key })),
  refill: () => session.edit(changes.setting("Tried another fill", { name: "seed", value: 1 + newSeed() })),
  shadow: (slot) => applyPlan(planShadow(slot, !castsShadow(session.step, slot))),
  brush: openBrush,
  recolour: () => byId("recolour-menu").showPopover(),
  left: (slot) => applyPlan(planNudge(slot, [-1, 0])),
  up: (slot) => applyPlan(planNudge(slot, [0, -1])),
  down: (slot) => applyPlan(planNudge(slot, [0, 1])),
  right: (slot) => applyPlan(planNudge(slot, [1, 0])),
  reset: (slot) => applyPlan(planReset(slot)),
  copy,
  smaller: (slot) => applyPlan(planResize(slot, 1 / growthOf(slot))),
  larger: (slot) => applyPlan(planResize(slot, growthOf(slot))),
  flip: (slot) => applyPlan(planFlip(slot)),
  front: (slot) => applyPlan(planInFront(slot)),
  behind: (slot) => applyPlan(planBehind(slot)),
  keep: (slot) => keepSlot(session.step, session.step.prompt.indexOf(slot)),
  export: (slot, control) => exportSlot(slot.key, control),
  remove: (slot) => applyPlan(planRemove(slot)),
};

const controls = [...byId("toolbar").querySelectorAll("[data-action], [data-tool]")];

function isAvailable({ dataset: { action, tool } }) {
  const slot = currentSlot();
  if (tool === "box" || action === "brush") return Boolean(session.step);
  const { step } = session;
  if (action === "refill") return Boolean(step?.source.outlines) && hasHoles(step);
  if (!slot) return false;
  if (["less", "more", "shadow"].includes(action)) {
    if (!slot.centre || !step.source.outlines) return false;
    return action === "shadow" ? isPlaced(step, slot) : isUntouched(step, slot) && (action === "less" || Boolean(slot.wider));
  }
  if (action === "recolour") return !slot.fill;
  if (action === "reset") return isMoved(slot) || Boolean(slot.colour || (slot.bounds && slot.place && slot.origin === step.source.id));
  if (action === "open") return isPerson(slot) && !slot.isOpen && can(session.model, "parts");
  if (slot.person && (tool || ["copy", "front", "behind"].includes(action))) return false;
  return !isBackground(slot) && (action !== "keep" || isKeepable(slot));
}

function press(control) {
  const { action, tool } = control.dataset;
  if (!isAvailable(control)) return;
  if (tool) selection.use(tool === selection.tool ? null : tool);
  else ACTIONS[action](currentSlot(), control);
}

function render() {
  const { step } = session;
  if (!step) return;
  const slot = currentSlot();
  setShown("toolbar", true);
  setText("adjusted-name", slot && library.nameIn(step.prompt, step.prompt.indexOf(slot)));
  setShown("transform-tools", can(session.model, "transform"));
  for (const control of controls) {
    // Not `disabled`, which would drop the keyboard's focus when the object is removed.
    control.ariaDisabled = !isAvailable(control);
    if (control.dataset.tool) control.ariaPressed = control.dataset.tool === selection.tool;
  }
  const shadow = byId("toolbar").querySelector("[data-action=shadow]");
  shadow.ariaPressed = isAvailable(shadow) && castsShadow(step, slot);
  byId("toolbar").querySelector("[data-action=less]").lastChild.textContent = slot && hasCompany(step, slot) ? "Alone" : "Piece";
}

// A button that opens a menu does so by itself.
for (const control of controls) if (!control.popoverTargetElement) control.onclick = () => press(control);
onClick("show-tools", ({ currentTarget }) => (currentTarget.ariaPressed = currentTarget.ariaPressed !== "true"));
addEventListener("keydown", (event) => {
  if (event.defaultPrevented || hasModifier(event) || isDragging() || isTyping(event) || isCovered()) return;
  const key = ALIASES[event.key] ?? event.key?.toUpperCase();
  const control = controls.find(({ ariaKeyShortcuts }) => ariaKeyShortcuts?.replace("Plus", "+") === key);
  if (!control?.offsetParent || !isAvailable(control)) return;
  event.preventDefault();
  // A key that is held down repeats faster than the server draws.
  if (!(event.repeat && session.busy)) press(control);
});
session.on("step", render);
library.on("concepts change", render);
selection.on("change tool", render);
