// Starts the editor. Each area of the page attaches its own listeners when it is imported. Those that need the
// list of models are mounted once it has arrived.
//
// The folders' imports run one way: learning → library → canvas → ui → state → api.

// This chooses the database, so it comes before the modules that read from it.
import { openCellPicture } from "./ui/notebook.js";
import "./canvas/alternative.js";
import { openBackdrop } from "./canvas/backdrop.js";
import "./canvas/framing.js";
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
import "./library/donor-pointing.js";
import "./library/filters.js";
import "./library/tiles.js";
import { addToLibrary } from "./library/upload.js";
import "./library/variations.js";
import {
  attempt, defaultModel, elsewhere, keepTrying, modelNamed, models, refreshModels, resume, session, switchTo
} from "./state/index.js";
import "./ui/comparison.js";
import { byId } from "./ui/elements.js";
import "./ui/export.js";
import { mountFileInput } from "./ui/file-input.js";
import "./ui/model-picker.js";
import "./ui/notices.js";
import "./ui/outage.js";
import "./ui/people.js";
import { shownBefore } from "./ui/pictures.js";
import "./ui/progress.js";
import { mountSamples } from "./ui/samples.js";
import { mountSavedPrompts } from "./ui/saved-prompts.js";
import "./ui/settings.js";
import "./ui/tab-stops.js";
import "./ui/unsaved.js";
import "./ui/welcome.js";

/** The model that the address asks for, as in /?model=scenes. It asks once: a reload stays where the user is. */
function linkedModel() {
  const name = new URLSearchParams(location.search).get("model");
  if (name !== null) history.replaceState(null, "", location.pathname);
  return modelNamed(name);
}

function openPicture(name, read, model = (session.chosen ?? defaultModel()).name, mayDiffer = false) {
  session.open(name, read, model, mayDiffer);
  // On a narrow screen the samples are a long way below the picture.
  byId("frame").scrollIntoView({ block: "nearest" });
}

/** A user's file goes to the model that suits it, unless one has just been chosen and is asking for it. */
const openFile = (name, read) => openPicture(name, read, undefined, !session.pendingModel);

keepTrying("Could not start the editor", async () => {
  await refreshModels();
  if (models.length === 0) throw new Error("The server has no model. Make one with “slotpaint train”.");
  const receivers = { picture: openPicture, donor: openDonor, backdrop: openBackdrop, library: addToLibrary };
  mountFileInput({ ...receivers, picture: openFile });
  mountSamples(receivers);
  mountSavedPrompts(openPicture);
  mountLearning();
  // While the user was in a terminal, a model may have been trained, or the server restarted with other weights.
  addEventListener("focus", () => elsewhere.emit("server"));

  const linked = linkedModel();
  await attempt("Could not restore your work", async () => {
    const isOpen = (await resume(document.body.dataset.defaultModel, shownBefore())) || (await openCellPicture(defaultModel()));
    if (!isOpen || linked) await switchTo(linked ?? defaultModel());
  });
});
