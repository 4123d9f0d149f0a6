// Tells the user what happened. News fades; an error stays until it is dismissed or put right.

import { byId, element, iconButton } from "./elements.js";
import { PromptError } from "../state/prompt.js";

const NEWS_MS = 5000;
let fading;

/** For screen readers only: others can see what changed. */
export function announce(text) {
  byId("announcer").textContent = text;
}

/** An empty text takes the news away. */
export function notify(text) {
  byId("news").replaceChildren(text && element("p", { class: "notice" }, text));
  clearTimeout(fading);
  fading = setTimeout(() => byId("news").replaceChildren(), NEWS_MS + 30 * text.length);
}

export function clearError() {
  byId("errors").replaceChildren();
}

/** The server names the request's field first, which means nothing to someone who dropped a file. */
export const causeOf = (error) => error.message.replace(/^((base\.)?image|selector\.concept|library): /, "");

/** `retry` is offered only where trying again could help. */
export function report(what, error, retry) {
  if (error instanceof PromptError) return notify(error.message);
  const again = () => {
    clearError();
    retry();
  };
  const cause = causeOf(error);
  byId("errors").replaceChildren(
    element(
      "div",
      { class: "notice error" },
      element("p", {}, element("strong", {}, `${what}. `), cause.charAt(0).toUpperCase() + cause.slice(1)),
      retry && error.passing && element("button", { type: "button", class: "button", onclick: again }, "Try again"),
      iconButton("close", "Dismiss", { onclick: clearError }),
    ),
  );
}

/** Runs an action, and reports its failure with an offer to run it again. */
export async function attempt(what, action) {
  try {
    await action();
  } catch (error) {
    if (error.name !== "AbortError") report(what, error, () => attempt(what, action));
  }
}
