// Shows the messages of state/notices.js. News fades; an error stays until it is dismissed or put right.

import { notices, session } from "../state/index.js";
import { causeOf } from "./causes.js";
import { button, element, fill, iconButton, paragraph, setText } from "./elements.js";

const NEWS_MS = 5000;
let fading;

export const clearError = () => fill("errors", []);

notices.on("news", (text) => {
  fill("news", text ? [element("p", { class: "notice" }, text)] : []);
  clearTimeout(fading);
  fading = setTimeout(() => fill("news", []), NEWS_MS + 30 * text.length);
});

notices.on("error", ({ what, error, retry }) => {
  const offer = (label, run, className) => {
    const onclick = () => {
      clearError();
      run();
    };
    return button({ class: className, onclick }, label);
  };
  const { alternative } = error;
  const notice = element(
    "div",
    { class: "notice error" },
    paragraph(element("strong", {}, `${what}. `), causeOf(error)),
    retry && error.retryable && offer("Try again", retry, "button"),
    alternative && offer(alternative.label, alternative.run, "button alternative"),
    iconButton("close", "Dismiss", { onclick: clearError }),
  );
  fill("errors", [notice]);
});

session.on("step", ({ label }) => {
  clearError();
  // For screen readers only: others can see what changed.
  setText("announcer", label);
});
