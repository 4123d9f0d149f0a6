// What the picture does while something is dragged over it: it highlights what would be replaced and, once the
// pointer rests, shows the result. The drop then uses that drawing.

import { applyPlan, session } from "../state/index.js";
import * as preview from "./preview.js";
import { highlight } from "./stage.js";

const REST_MS = 120;

const fadeGhost = (faded) => document.querySelector(".ghost")?.classList.toggle("faded", faded);

function showResult(picture) {
  preview.showPicture(picture);
  fadeGhost(true);
}

/**
 * The `start`, `over` and `drop` of a dragged item (see ui/drag.js). `planAt(zone, event)` gives a plan (see
 * state/plans.js) or nothing. A `fixedPlan` is the same everywhere, so it is drawn as soon as the drag starts.
 */
export function dragHandlers(planAt, fixedPlan) {
  let lastOutcome;
  let timer;
  let cancelPrefetch;

  function reset() {
    clearTimeout(timer);
    cancelPrefetch?.();
    fadeGhost(false);
    if (!session.busy) preview.clear();
  }

  return {
    start() {
      if (fixedPlan) cancelPrefetch = session.prefetch(fixedPlan.change);
      return reset;
    },
    over(zone, event) {
      const { caption, change, targets } = planAt(zone, event) ?? {};
      highlight(targets);
      const outcome = change && session.outcome(change);
      if (!fixedPlan && outcome !== lastOutcome) {
        lastOutcome = outcome;
        reset();
        if (outcome) timer = setTimeout(() => (cancelPrefetch = session.prefetch(change, showResult)), REST_MS);
      }
      return caption;
    },
    drop(zone, event) {
      const plan = planAt(zone, event);
      if (plan) applyPlan(plan);
    },
  };
}
