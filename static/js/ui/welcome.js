// The welcome screen, which asks for a photograph or shows the one that waits for its model.

import { can, session } from "../state/index.js";
import { fill, setShown } from "./elements.js";
import { scaled } from "./images.js";
import { showReading } from "./reading.js";

const PREVIEW_SIDE = 400;

/** The `opening` of the photograph that is waiting for the pending model. */
let waiting;

async function showWaiting(opening) {
  if (opening === waiting) return;
  waiting = opening;
  setShown("welcome-request", !opening);
  fill("waiting-picture", []);
  // The browser may be unable to decode a file that the server can.
  const image = await opening?.file.then(createImageBitmap).catch(() => null);
  if (image && opening === waiting) fill("waiting-picture", [scaled(image, PREVIEW_SIDE)]);
}

session.on("change", () => {
  const { pendingModel, chosen, opening } = session;
  document.body.toggleAttribute("data-welcome", Boolean(pendingModel));
  document.body.toggleAttribute("data-photographs", can(chosen, "keep_pixels"));
  document.body.toggleAttribute("data-outlines", can(chosen, "outline"));
  document.body.toggleAttribute("data-heads", can(chosen, "heads"));
  setShown("welcome", pendingModel);
  showWaiting(pendingModel ? opening : undefined);
});
session.on("change progress", () => showReading("welcome-status", session.pendingModel && session.opening));
