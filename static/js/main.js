// Starts the editor. Each area of the page attaches its own listeners when it is imported. Those that need the
// list of models are mounted once it has arrived.
//
// The folders' imports run one way: learning → library → canvas → ui → state → api.

import { api } from "./api/client.js";
// This chooses the database, so it comes before the modules that read from it.
import { openCellPicture } from "./ui/notebook.js";
import { openBackdrop } from "./canvas/backdrop.js";
import "./canvas/hint.js";
import "./canvas/pointing.js";
import "./canvas/recolouring.js";
import "./canvas/resizing.js";
import "./canvas/shuffle.js";
import "./canvas/timeline.js";
import "./canvas/toolbar.js";
import "./canvas/tray.js";
import { mountLearning } from "./learning/index.js";
import { openDonor } from "./library/donor.js";
import "./library/filters.js";
import "./library/tiles.js";
import { addToLibrary } from "./library/upload.js";
import "./library/variations.js";
import { attempt, modelNamed, models, resume, session, shouldReload } from "./state/index.js";
import "./ui/comparison.js";
import { byId, isDialogOpen } from "./ui/elements.js";
import "./ui/export.js";
import { mountFileInput } from "./ui/file-input.js";
import { mountModelPicker, switchTo } from "./ui/model-picker.js";
import "./ui/notices.js";
import "./ui/people.js";
import "./ui/progress.js";
import { mountSamples } from "./ui/samples.js";
import { mountSavedPrompts } from "./ui/saved-prompts.js";
import "./ui/settings.js";
import "./ui/welcome.js";

const defaultModel = () => modelNamed(document.body.dataset.defaultModel) ?? models[0];

/** The model that the address asks for, as in /?model=scenes. It asks once: a reload stays where the user is. */
function linkedModel() {
  const name = new URLSearchParams(location.search).get("model");
  if (name !== null) history.replaceState(null, "", location.pathname);
  return modelNamed(name);
}

function openPicture(name, read, model = (session.chosen ?? defaultModel()).name) {
  session.open(name, read, model);
  // On a narrow screen the samples are a long way below the picture.
  byId("frame").scrollIntoView({ block: "nearest" });
}

attempt("Could not start the editor", async () => {
  models.push(...(await api.models()));
  if (models.length === 0) throw new Error("The server has no model. Make one with “slotpaint train”.");
  const receivers = { picture: openPicture, donor: openDonor, backdrop: openBackdrop, library: addToLibrary };
  mountModelPicker();
  mountFileInput(receivers);
  mountSamples(receivers);
  mountSavedPrompts(openPicture);
  mountLearning();
  // While the user was in a terminal, a model may have been trained, or the server restarted with other weights.
  addEventListener("focus", async () => (await shouldReload()) && !isDialogOpen() && location.reload());

  const linked = linkedModel();
  // If this fails, no sample is opened: it would be saved over the user's work.
  await attempt("Could not restore your work", async () => {
    const isOpen = (await resume(defaultModel())) || (await openCellPicture(defaultModel()));
    if (!isOpen || linked) await switchTo(linked ?? defaultModel());
  });
});
