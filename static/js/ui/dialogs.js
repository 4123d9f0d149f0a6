// Modal questions.

import { button, byId, element, fill, onClick, paragraph, setShown, setText } from "./elements.js";

/** Resolves to whether the user agreed. With no `action`, the dialog can only be closed. */
function ask(title, content, action) {
  const dialog = byId("dialog");
  setText("dialog-title", title);
  fill("dialog-content", [content]);
  setShown("dialog-cancel", action);
  setText("dialog-agree", action ?? "Close");
  dialog.returnValue = "";
  dialog.showModal();
  dialog.querySelector("input, textarea")?.select();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue === "yes");
  });
}

export const confirmed = (title, text, action) => ask(title, paragraph(text), action);

/**
 * Resolves to the name, or to null if the user cancelled. An `original` name gets a button that chooses it, and a
 * `note` is shown below.
 */
export async function askName(title, value, action, original, note) {
  const input = element("input", { value, required: "", pattern: ".*\\S.*", maxlength: 60, autocomplete: "off" });
  const onclick = () => {
    input.value = original;
    byId("dialog-agree").click();
  };
  const reset = original && button({ class: "button quiet reset-name", onclick }, `Reset to “${original}”`);
  const content = element("div", {}, element("label", {}, "Name", input), reset, note && element("p", { class: "name-note" }, note));
  return (await ask(title, content, action)) ? input.value.trim() : null;
}

/** `html` must be the server's rendering of a model card, in which the card's own markup is escaped. */
export function showDocument(title, html) {
  const content = element("div", { class: "document", tabindex: 0, role: "region", "aria-label": "Model card" });
  content.innerHTML = html;
  // The dialog has the title.
  content.querySelector(":scope > h1:first-child")?.remove();
  for (const link of content.querySelectorAll("a")) Object.assign(link, { target: "_blank", rel: "noopener noreferrer" });
  return ask(title, content);
}

export const showText = (title, label, text) =>
  ask(title, element("label", {}, label, element("textarea", { readonly: "", rows: 14 }, text)));

onClick("dialog-cancel", () => byId("dialog").close());
