// The two ways into a model for photographs: the stage that asks for one, and the offer to take one over from a
// model of drawn pictures.

import { byId } from "./elements.js";
import { switchTo } from "./model-picker.js";
import { drawn, fitted } from "./images.js";

const GLIMPSE = 400;

/** Shows the photograph that is waiting for the model, if the browser can decode it. */
async function showWaiting(session, opening) {
  byId("waiting-picture").replaceChildren();
  const image = await opening?.file.then(createImageBitmap).catch(() => null);
  if (image && opening === session.opening) byId("waiting-picture").append(drawn(image, fitted(image, GLIMPSE)).canvas);
}

export function mountInvitation(session, models) {
  const suggested = () => models.find(({ name }) => name === session.step?.source.suggestedModel);

  let waiting;
  session.addEventListener("change", () => {
    const { invited, chosen, opening } = session;
    document.body.toggleAttribute("data-invited", Boolean(invited));
    document.body.toggleAttribute("data-photographs", Boolean(chosen?.keeps_pixels));
    byId("invitation").hidden = !invited;
    const now = invited ? opening : undefined;
    if (now !== waiting) {
      waiting = now;
      byId("asking").hidden = Boolean(waiting);
      byId("invitation-status").textContent = waiting ? `Opening “${waiting.name}”…` : "";
      showWaiting(session, waiting);
    }
    byId("offer").hidden = !suggested();
    byId("offered-model").textContent = suggested()?.name ?? "";
  });

  byId("accept-offer").addEventListener("click", () => switchTo(session, suggested()));
}
