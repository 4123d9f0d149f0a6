// The box around the selected object, and the handle at its corner that resizes it.

import { boundsOf, can, groupOf, grown, planResize, selection, session } from "../state/index.js";
import { draggable } from "../ui/drag.js";
import { byId, pointIn, setBox, setShown } from "../ui/elements.js";
import { dragHandlers } from "./dragging.js";
import { picture } from "./stage.js";

// Sizes go in steps, so that a trembling hand does not ask for one drawing after another.
const STEPS = 50;

const selectedBounds = () => boundsOf(groupOf(session.step, selection.slot));

function render() {
  const bounds = can(session.model, "transform") && !selection.tool && selection.slot?.bounds && selectedBounds();
  setShown("bounds", bounds);
  if (bounds) setBox("bounds", bounds);
}

draggable(byId("resize-handle"), (press) => {
  const { slot } = selection;
  const bounds = selectedBounds();
  const [left, , right, bottom] = bounds;
  const fromFoot = (event) => {
    const [x, y] = pointIn(picture, event);
    return [(x - (left + right) / 2) * picture.width, (y - bottom) * picture.height];
  };
  const [u, v] = fromFoot(press);
  const factorAt = (event) => {
    const [x, y] = fromFoot(event);
    return Math.max(1, Math.round((STEPS * (x * u + y * v)) / (u * u + v * v || 1))) / STEPS;
  };
  const handlers = dragHandlers((_, event) => ({ ...planResize(slot, factorAt(event)), targets: [] }));
  return {
    ...handlers,
    kind: "handle",
    blocksScroll: true,
    start() {
      const reset = handlers.start();
      return () => {
        reset();
        if (!session.busy) render();
      };
    },
    over(zone, event) {
      handlers.over(zone, event);
      setBox("bounds", grown(bounds, factorAt(event)));
      return `${Math.round(100 * factorAt(event))}%`;
    },
  };
});

session.on("change", () => session.busy || render());
selection.on("change tool", render);
