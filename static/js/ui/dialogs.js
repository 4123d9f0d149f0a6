// Modal questions.

import { byId, element, fill, onClick, paragraph, setShown, setText } from "./elements.js";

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

/** Resolves to the name, or to null if the user cancelled. */
export async function askName(title, value, action) {
  const input = element("input", { value, required: "", pattern: ".*\\S.*", maxlength: 60, autocomplete: "off" });
  return (await ask(title, element("label", {}, "Name", input), action)) ? input.value.trim() : null;
}

export const showText = (title, label, text) =>
  ask(title, element("label", {}, label, element("textarea", { readonly: "", rows: 14 }, text)));

onClick("dialog-cancel", () => byId("dialog").close());
