// The controls above the library and the variations: concepts, colours, "Most similar" and renaming.

import { api } from "../api/client.js";
import { askName } from "../ui/dialogs.js";
import { byId, element, refill, reveal } from "../ui/elements.js";
import { attempt } from "../ui/notices.js";

/** Returns `pick(slot)`, which says which of a concept's slots "Most similar" should start from. */
export function mountFilters(session, shelf, selection) {
  let picked = null;

  function anchor() {
    const slots = session.step?.prompt.filter((slot) => shelf.tabOf(slot.concept) === shelf.concept) ?? [];
    return slots.find((slot) => slot.key === (selection.key ?? picked)) ?? slots[0];
  }

  function conceptButton({ name }) {
    const attributes = {
      type: "button",
      "aria-pressed": name === shelf.concept,
      "data-control": name,
      onclick: () => shelf.open(name),
    };
    return element("button", attributes, shelf.label(name));
  }

  function swatch({ name, hex, size }) {
    const button = element("button", {
      type: "button",
      class: "swatch",
      title: `${name} (${size})`,
      "aria-label": `Only ${name}`,
      "aria-pressed": name === shelf.colour,
      "data-control": name,
      onclick: () => shelf.filter({ colour: name === shelf.colour ? null : name }),
    });
    button.style.setProperty("--swatch", hex);
    return button;
  }

  function renderSimilar() {
    byId("similar").disabled = !shelf.similarTo && !anchor();
    byId("similar").setAttribute("aria-pressed", shelf.similarTo !== null);
  }

  function render() {
    refill(byId("concepts"), shelf.concepts.map(conceptButton));
    refill(byId("colours"), shelf.colours.map(swatch));
    const open = byId("concepts").querySelector("[aria-pressed=true]");
    if (open) reveal(byId("concepts"), open);
    byId("rename").disabled = !shelf.concept;
    // A concept that stands for all the cells has no label of its own.
    byId("rename").hidden = shelf.cells.length > 0 && shelf.concept === shelf.info.thing;
    renderSimilar();
  }

  shelf.addEventListener("concepts", render);
  shelf.addEventListener("change", render);
  session.addEventListener("step", renderSimilar);
  byId("similar").addEventListener("click", () => shelf.filter({ similarTo: shelf.similarTo ? null : anchor() }));
  byId("rename").addEventListener("click", async () => {
    const { model, concept } = shelf;
    const label = await askName("Rename this concept", shelf.label(concept), "Rename");
    if (label === null) return;
    await attempt("Could not rename the concept", async () => {
      await api.rename(model, concept, label);
      await shelf.reload();
    });
  });
  return (slot) => (picked = slot?.key);
}
