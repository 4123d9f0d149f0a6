// Drags a box on a picture.

import { clamp, inPicture } from "../state/index.js";
import { pointIn, setBox, setShown } from "../ui/elements.js";

const SMALLEST_BOX = 0.01;

/** Where a pointer event is on a picture, as fractions, or else the nearest point of it. */
export const pointOn = (picture, event) => pointIn(picture, event).map((fraction) => clamp(fraction, 0, 1));

/** The dragged item (see ui/drag.js) that starts at a press. The element `id` shows the box, and `onBox` is given it. */
export function boxItem(picture, id, press, onBox) {
  function boxTo(event) {
    const [x, y] = pointOn(picture, press);
    const [u, v] = pointOn(picture, event);
    return [Math.min(x, u), Math.min(y, v), Math.max(x, u), Math.max(y, v)];
  }

  return {
    kind: "box",
    blocksScroll: true,
    start() {
      setShown(id, true);
      return () => setShown(id, false);
    },
    over: (_, event) => setBox(id, boxTo(event)),
    drop(_, event) {
      const box = boxTo(event);
      if (Math.min(box[2] - box[0], box[3] - box[1]) >= SMALLEST_BOX) onBox(inPicture(box));
    },
  };
}
