// The list of the user's pictures, each with a history of its own.

import { attempt, closePicture, listedModel, modelList, pictures, session, showPicture } from "../state/index.js";
import { confirmed } from "./dialogs.js";
import { button, iconButton, listItem, refill, setShown } from "./elements.js";
import { decode, scaled } from "./images.js";

const COVER_SIDE = 128;
const SHOWN = `shown ${location.pathname}`;

/** The list items by picture id, in their order. That stays as it is while the page is open. */
let items = new Map();

/** The id of the picture that this tab showed before a reload. A browser may refuse the page any storage. */
export function shownBefore() {
  try {
    return sessionStorage.getItem(SHOWN);
  } catch {
    return null;
  }
}

function remember(id) {
  try {
    sessionStorage.setItem(SHOWN, id);
  } catch {
    // A reload then shows the picture that was last used in any tab.
  }
}

async function close(id) {
  const { name, isEdited } = pictures.list.find((entry) => entry.id === id);
  if (isEdited && !(await confirmed("Close this picture?", `“${name}” and its history will be gone for good.`, "Close it"))) return;
  attempt("Could not close the picture", () => closePicture(id));
}

function itemOf({ id }) {
  const onclick = () => attempt("Could not show the picture", () => showPicture(id));
  return listItem(button({ class: "picture-cover", "data-control": id, onclick }), iconButton("close", "Close", { onclick: () => close(id) }));
}

async function showCover(control, entry) {
  const step = entry.steps[entry.index];
  if (control.dataset.step === step) return;
  control.dataset.step = step;
  // A picture that another tab has just changed or closed is listed again in a moment.
  const image = await pictures.coverOf(entry).then(decode).catch(() => null);
  if (image && control.dataset.step === step) control.replaceChildren(scaled(image, COVER_SIDE));
}

function render() {
  const { list } = pictures;
  const before = [...items.keys()];
  const entries = list.toSorted((a, b) => before.indexOf(a.id) - before.indexOf(b.id));
  items = new Map(entries.map((entry) => [entry.id, items.get(entry.id) ?? itemOf(entry)]));
  for (const entry of entries) {
    const [cover, cross] = items.get(entry.id).children;
    const steps = entry.steps.length > 1 ? `, ${entry.steps.length} steps` : "";
    const model = listedModel(entry)?.name ?? entry.model;
    const isWaiting = entry.edits.length > 0 && !pictures.held.some(({ id, hasEditsUnderWay }) => id === entry.id && hasEditsUnderWay);
    cover.ariaLabel = cover.title = `${entry.name}, in ${model}${steps}${isWaiting ? ", with edits waiting" : ""}`;
    cover.classList.toggle("waiting", isWaiting);
    cover.ariaCurrent = entry.id === session.picture?.id && !session.pendingModel;
    cross.ariaLabel = cross.title = `Close “${entry.name}”, in ${model}`;
    showCover(cover, entry);
  }
  if (before.join() !== [...items.keys()].join()) refill("pictures", items.values());
  setShown("pictures-section", entries.length > 0);
  if (session.picture) remember(session.picture.id);
}

pictures.on("change", render);
session.on("model", render);
modelList.on("change", render);
