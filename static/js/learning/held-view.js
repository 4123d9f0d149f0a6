// The view that shows every picture that a model holds, and deletes them for good. Its subject is the model.

import { learningApi } from "../api/learning.js";
import { confirmed } from "../ui/dialogs.js";
import { byId, element, lazyThumbnail, listItem, onClick, setText } from "../ui/elements.js";
import { busyWith, setTitle, shownSubject, views } from "./dialog.js";
import { jobs } from "./jobs.js";
import { counted } from "./wording.js";

let hasRun = false;

const groups = () => [...byId("held").querySelectorAll(".held-group")];
const tickedKeys = () => [...byId("held").querySelectorAll(":checked")].map(({ value }) => value);
const isAllTicked = (group) => !group.querySelector("input:not(:checked)");

function showTools() {
  const count = tickedKeys().length;
  byId("delete-pictures").ariaDisabled = count === 0;
  setText("delete-pictures", count === 0 ? "Delete" : `Delete ${counted(count, "picture")}`);
  for (const group of groups()) group.querySelector("button").textContent = isAllTicked(group) ? "Tick none" : "Tick all";
}

function tileOf({ key, thumbnail }, index) {
  const tick = element("input", { type: "checkbox", value: key, "aria-label": `Picture ${index + 1}` });
  return listItem(element("label", {}, tick, lazyThumbnail(thumbnail)));
}

function showPictures({ pictures, has_run }) {
  hasRun = has_run;
  for (const group of groups()) {
    const own = pictures.filter(({ listed }) => listed === (group.id === "held-listed"));
    group.hidden = own.length === 0;
    group.querySelector(".note span").textContent = `${counted(own.length, "picture")}.`;
    group.querySelector("ul").replaceChildren(...own.map(tileOf));
  }
  showTools();
}

async function deleteTicked() {
  const [model, keys] = [shownSubject("held"), tickedKeys()];
  if (keys.length === 0) return;
  const run = hasRun ? " The model’s job and run hold copies, so they are discarded, and it cannot be trained further." : "";
  const text = `This cannot be undone, and edits that borrow from a deleted picture can no longer be drawn.${run}`;
  if (!(await confirmed(`Delete ${counted(keys.length, "picture")} for good?`, text, "Delete"))) return;
  const left = await learningApi.deletePictures(model, keys);
  if (shownSubject("held") === model) showPictures(left);
  await jobs.refresh();
}

views.held = async (model, signal) => {
  setTitle(`The pictures of “${model}”`);
  showPictures({ pictures: [] });
  const reply = await learningApi.heldPictures(model);
  if (!signal.aborted) showPictures(reply);
};

export function mountHeldView() {
  byId("held").onchange = showTools;
  onClick("delete-pictures", busyWith(deleteTicked));
  for (const group of groups()) {
    group.querySelector("button").onclick = () => {
      const wanted = !isAllTicked(group);
      for (const tick of group.querySelectorAll("input")) tick.checked = wanted;
      showTools();
    };
  }
}
