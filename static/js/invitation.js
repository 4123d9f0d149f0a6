// The two ways into a model for photographs: the stage that asks for one, and the offer to take one over from a
// model of drawn pictures.

import { byId } from "./elements.js";
import { toBlob } from "./pictures.js";

export function mountInvitation(session, models) {
  const suggested = () => models.find(({ name }) => name === session.step?.source.suggestedModel);

  session.addEventListener("change", () => {
    const { invited, chosen, busy } = session;
    document.body.toggleAttribute("data-invited", Boolean(invited));
    document.body.toggleAttribute("data-photographs", Boolean(chosen?.keeps_pixels));
    byId("invitation").hidden = !invited;
    byId("invitation-open").setAttribute("aria-busy", busy);
    byId("invitation-status").textContent = invited && busy ? "Your photograph will open in a moment." : "";
    byId("offer").hidden = !suggested();
    byId("offered-model").textContent = suggested()?.name ?? "";
  });

  byId("accept-offer").addEventListener("click", () => {
    const { name, original } = session.step.source;
    session.open(name, () => toBlob(original), suggested().name);
  });
}
