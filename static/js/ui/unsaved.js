// Says that work is not being stored, from the first failure until all of it is, and asks before the page is left.

import { pictures } from "../state/index.js";
import { element, fill, iconButton, paragraph } from "./elements.js";

const LOSS = "Download what you want to keep, as a reload would lose it.";

function adviceOn({ name, status }) {
  if (name === "QuotaExceededError") return `The browser’s storage is full. ${LOSS} Closing some of your pictures makes room.`;
  // Only a notebook's cell stores its work by requests.
  if (status !== undefined) return `The notebook did not take it. ${LOSS}`;
  return `This browser does not let the page store anything. ${LOSS}`;
}

let shown = null;

pictures.on("change", () => {
  const advice = pictures.problem && adviceOn(pictures.problem);
  if (advice === shown) return;
  shown = advice;
  const text = paragraph(element("strong", {}, "Your work is not being saved. "), advice);
  const dismiss = iconButton("close", "Dismiss", { onclick: () => fill("unsaved", []) });
  fill("unsaved", advice ? [element("div", { class: "notice error" }, text, dismiss)] : []);
});
addEventListener("beforeunload", (event) => pictures.hasUnsavedWork && event.preventDefault());
