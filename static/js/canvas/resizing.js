// The box around the selected object, and the handle at its corner that resizes it.

import { planResize, selection } from "../state/index.js";
import { draggable } from "../ui/drag.js";
import { byId, pointIn, setBox, setShown } from "../ui/elements.js";
import { foreseen, layer, layerHandlers } from "./layer.js";
import { picture } from "./stage.js";

const LEAST_FACTOR = 0.02;

function render() {
  const bounds = !selection.tool && foreseen(selection.key)?.bounds;
  setShown("bounds", bounds);
  if (bounds) setBox("bounds", bounds);
}

draggable(byId("resize-handle"), (press) => {
  const { slot } = selection;
  const [left, , right, bottom] = foreseen(slot.key).bounds;
  const fromFoot = (event) => {
    const [x, y] = pointIn(picture, event);
    return [(x - (left + right) / 2) * picture.width, (y - bottom) * picture.height];
  };
  const [u, v] = fromFoot(press);
  const planAt = (event) => {
    const [x, y] = fromFoot(event);
    const factor = Math.max(LEAST_FACTOR, (x * u + y * v) / (u * u + v * v || 1));
    return { ...planResize(slot, factor), caption: `${Math.round(100 * factor)}%` };
  };
  return { kind: "handle", blocksScroll: true, ...layerHandlers((_, event) => planAt(event), planAt) };
});

layer.on("change", render);
selection.on("change tool", render);
