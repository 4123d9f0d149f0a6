// Modal questions.

import { byId, element } from "./elements.js";

/** Resolves to whether the user agreed. */
function ask(title, content, action) {
  const dialog = byId("dialog");
  const cancel = element("button", { type: "button", class: "button", onclick: () => dialog.close() }, "Cancel");
  const agree = element("button", { class: "button primary", value: "yes" }, action ?? "Close");
  dialog.replaceChildren(
    element(
      "form",
      { method: "dialog" },
      element("h2", { id: "dialog-title" }, title),
      ...content,
      element("div", { class: "actions" }, action && cancel, agree),
    ),
  );
  dialog.returnValue = "";
  dialog.showModal();
  dialog.querySelector("input, textarea")?.select();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true });
  });
}

export const confirmed = (title, text, action) => ask(title, [element("p", {}, text)], action);

/** Resolves to the name, or to null if the user thought better of it. */
export async function askName(title, value, action) {
  const input = element("input", { value, required: "", pattern: ".*\\S.*", maxlength: 60, autocomplete: "off" });
  return (await ask(title, [element("label", {}, "Name", input)], action)) ? input.value.trim() : null;
}

export function showText(title, label, text) {
  return ask(title, [element("label", {}, label, element("textarea", { readonly: "", rows: 14 }, text))]);
}
