// Swaps the background for a colour, or for the whole of another picture.

import { toBase64 } from "../api/base64.js";
import { PHOTO_SIDE, applyPlan, attempt, newId, planPart, session } from "../state/index.js";
import { byId } from "../ui/elements.js";
import { smallCopy } from "../ui/images.js";

const colour = byId("background-colour");

function swapFor(fields) {
  const [concept] = session.model.backgrounds;
  return applyPlan(planPart({ concept, slots: [{ key: newId(), concept, ...fields }] }));
}

/** `read` gives the file as a Blob. */
export const openBackdrop = (name, read) =>
  attempt(`Could not use “${name}” as the background`, async () => {
    const original = await toBase64(await read());
    // The browser may be unable to decode a file that the server can.
    const picture = await smallCopy(original, PHOTO_SIDE).catch(() => original);
    await swapFor({ selector: { concept: "picture" }, donor: { id: newId(), name, original, picture } });
  });

colour.onchange = () => swapFor({ fill: colour.value });
// The well shows the step's own colour. Were it to keep an undone one, choosing that again would be no change.
session.on("step", ({ prompt }) => (colour.value = prompt.find(({ fill }) => fill)?.fill ?? colour.defaultValue));
