// Says that a picture is being opened, and how far the server has got.

import { byId, element, fill, span } from "./elements.js";

/** `opening` is {name, progress?}, or nothing. The words are left alone when unchanged, or a screen reader would repeat them. */
export function showReading(id, opening) {
  if (!opening) return fill(id, []);
  const { name, progress } = opening;
  const words = `Opening “${name}”…${progress ? ` ${progress.stage}` : ""}`;
  if (byId(id).textContent !== words) {
    fill(id, [span(null, words), ...(progress ? [element("progress", { class: "reading", "aria-label": progress.stage })] : [])]);
  }
  if (progress) byId(id).lastChild.value = progress.share;
}
