// The ways into the dialog for a user's own models: its buttons, and a folder, a zip or a model dropped on the page.

import { elsewhere } from "../state/index.js";
import { byId, isDialogOpen, onClick } from "../ui/elements.js";
import { mountDialog, show, showAddressedView } from "./dialog.js";
import { mountHeldView } from "./held-view.js";
import { mountJobView } from "./job-view.js";
import { jobs } from "./jobs.js";
import { mountKindView } from "./kind-view.js";
import { importModel, mountModelsView } from "./models-view.js";
import { mountPicturesView, takeFiles } from "./pictures-view.js";
import { mountReviewView } from "./review-view.js";
import { droppedFiles, isZip } from "./sending.js";

/** Sees a drop before the editor does, and leaves it the plain pictures unless the dialog is open. */
function takeDrop(event) {
  const items = [...(event.dataTransfer?.items ?? [])].filter(({ kind }) => kind === "file");
  // The items are empty once the event is over.
  const dropped = items.map((item) => (item.webkitGetAsEntry()?.isDirectory ? item.webkitGetAsEntry() : item.getAsFile()));
  const model = dropped.find((file) => file instanceof File && file.name.endsWith(".slotpaint"));
  const isCollection = dropped.some(({ isDirectory, name }) => isDirectory || isZip(name));
  if (dropped.length === 0 || !(byId("model-dialog").open || ((model || isCollection) && !isDialogOpen()))) return;
  event.preventDefault();
  event.stopImmediatePropagation();
  delete document.body.dataset.fileOver;
  if (model) importModel(model);
  else takeFiles((options, signal) => droppedFiles(dropped, options, signal));
}

/** A read-only server's page has no such dialog. */
export function mountLearning() {
  if (!byId("model-dialog")) return;
  for (const mount of [mountDialog, mountModelsView, mountPicturesView, mountKindView, mountJobView, mountHeldView, mountReviewView]) mount();
  onClick("new-model", () => show("pictures"));
  onClick("manage-models", () => show("models"));
  addEventListener("drop", takeDrop, { capture: true });
  jobs.on("usable ended", () => elsewhere.emit("server"));
  jobs.refresh();
  showAddressedView();
}
