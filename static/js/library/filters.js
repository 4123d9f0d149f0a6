// The controls above the library and the variations: concepts, renaming, tags, colours, "Similar", and the map that
// filters by position.

import { pngUrl } from "../api/base64.js";
import { api } from "../api/client.js";
import { attempt, capitalised, library, selection, session } from "../state/index.js";
import { askName } from "../ui/dialogs.js";
import { button, byId, isReadOnly, onClick, refill, reveal, setShown } from "../ui/elements.js";
import { panel } from "../ui/panel.js";

/** The slot of the open concept that "Similar" starts from. */
function referenceSlot() {
  const slots = session.step.prompt.filter((slot) => library.lists(slot));
  return slots.find((slot) => slot.key === (selection.key ?? panel.browsedKey)) ?? slots[0];
}

const conceptButton = ({ name }) =>
  button(
    { "aria-pressed": name === library.concept, "data-control": name, onclick: () => library.open(name) },
    library.label(name),
  );

/** The attributes of a button that turns a colour or a tag on and off. */
const toggle = ({ name, size }, isOn, onclick) =>
  ({ title: `${name} (${size})`, "aria-label": `Only ${name}`, "aria-pressed": isOn, "data-control": name, onclick });

function swatch(colour) {
  const isOn = colour.name === library.colour;
  const onclick = () => library.filter({ colour: isOn ? null : colour.name });
  return button({ class: "swatch", style: `--swatch: ${colour.hex}`, ...toggle(colour, isOn, onclick) });
}

const tagButton = (tag) => button(toggle(tag, library.tagged.includes(tag.name), () => library.toggleTag(tag.name)), capitalised(tag.name));

function cellButton({ name, size, cell: [row, column] }) {
  const label = `Row ${row + 1}, column ${column + 1}`;
  return button({
    style: `grid-area: ${row + 1} / ${column + 1}`,
    title: `${label} (${size})`,
    "aria-label": label,
    "aria-pressed": name === library.listed,
    "data-control": name,
    onclick: () => library.toggleCell(name),
  });
}

function renderSimilar() {
  byId("similar").disabled = !library.similarTo && !referenceSlot();
  byId("similar").ariaPressed = library.similarTo !== null;
}

library.on("concepts change", () => {
  const { concepts, colours, tags, cells, concept, model, info } = library;
  const objectsAreOpen = concept === model.object_concept;
  refill("concepts", concepts.map(conceptButton));
  refill("colours", colours.map(swatch));
  refill("tags", tags.map(tagButton));
  setShown("tagging", tags.length > 0);
  refill("cells", cells.map(cellButton));
  byId("rename").disabled = !concept;
  setShown("rename", !isReadOnly && !library.isAllObjects && !library.isOfPerson(concept));
  setShown("map", cells.length > 0 && (objectsAreOpen || !model.object_concept));
  byId("map").style.setProperty("--grid", info.grid);
  const open = byId("concepts").querySelector("[aria-pressed=true]");
  if (open) reveal(open);
  renderSimilar();
});

session.on("step", ({ picture }) => {
  byId("map-picture").src = pngUrl(picture);
  renderSimilar();
});

onClick("similar", () => library.filter({ similarTo: library.similarTo ? null : referenceSlot() }));
onClick("rename", async () => {
  const { model, concept } = library;
  const original = capitalised(concept);
  const current = library.label(concept);
  const label = await askName("Rename this concept", current, "Rename", current !== original && original);
  if (label === null) return;
  attempt("Could not rename the concept", async () => {
    await api.rename(model.name, concept, label === original ? null : label);
    await library.reload();
  });
});
