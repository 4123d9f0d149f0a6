// Beside the warning about a swap that cannot be good, offers the library's style that the server proposes instead.

import { api } from "../api/client.js";
import { applyPlan, planAlternative, session } from "../state/index.js";
import { byId, isHover, listen, setShown } from "../ui/elements.js";
import * as preview from "./preview.js";

const offer = byId("alternative");
let plan;

session.on("step", ({ alternative }) => {
  // The keyboard stays by the picture when the offer has been taken.
  if (!alternative && document.activeElement === offer) byId("undo").focus();
  setShown("alternative", alternative);
  if (!alternative) return;
  plan = planAlternative(alternative);
  offer.firstElementChild.src = api.thumbnailUrl(session.model, alternative.id);
});

listen(offer, {
  click: () => {
    applyPlan(plan);
    preview.markApplied(plan.change);
  },
  pointermove: (event) => isHover(event) && preview.show(plan.change),
  pointerleave: () => preview.hide(plan.change),
});
