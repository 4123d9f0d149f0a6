// Says which pictures have edits that wait, for as long as they do. No other message takes the place of this one.

import { pictures } from "../state/index.js";
import { causeOf } from "./causes.js";
import { button, byId, element, fill, paragraph } from "./elements.js";
import { clearError } from "./notices.js";

const countOf = ({ edits: { length } }) => (length === 1 ? "1 edit" : `${length} edits`);

function noticeOf(picture) {
  const title = `${countOf(picture)} of “${picture.step.source.name}” ${picture.edits.length === 1 ? "is" : "are"} waiting. `;
  const resume = () => {
    clearError();
    picture.resume();
  };
  return element(
    "div",
    { class: "notice error" },
    paragraph(element("strong", {}, title), causeOf(picture.obstacle)),
    button({ class: "button", onclick: resume }, "Try again"),
    button({ class: "button quiet", onclick: () => picture.discard() }, "Discard"),
  );
}

/** Fills a live region with the notices of some pictures. It is left alone when unchanged, or a screen reader would repeat it. */
export function showWaiting(id, some) {
  const waiting = some.filter(({ obstacle }) => obstacle);
  const key = waiting.map((picture) => [picture.id, countOf(picture), picture.obstacle.message]).join();
  if (key !== byId(id).dataset.key) fill(id, waiting.map(noticeOf));
  byId(id).dataset.key = key;
}

pictures.on("change", () => showWaiting("waiting", pictures.held));
