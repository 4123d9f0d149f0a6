// Builds the editor from its parts and opens the first picture.

import { api } from "./api/client.js";
import { mountArrivals } from "./ui/file-input.js";
import { Carrying } from "./canvas/dragging.js";
import { mountComparing } from "./ui/comparison.js";
import { Completer } from "./canvas/complete.js";
import { Donor } from "./library/donor.js";
import { byId } from "./ui/elements.js";
import { mountExporting } from "./ui/export.js";
import { mountFilters } from "./library/filters.js";
import { mountHint } from "./canvas/hint.js";
import { mountInvitation } from "./ui/welcome.js";
import { mountJoining } from "./library/upload.js";
import { mountLibrary } from "./library/tiles.js";
import { mountMap } from "./library/map.js";
import { linkedModel, mountModels, switchTo } from "./ui/model-picker.js";
import { mountMoving } from "./canvas/moving.js";
import { announce, attempt, clearError, notify, report } from "./ui/notices.js";
import { Panel } from "./ui/panel.js";
import { Parts } from "./library/parts.js";
import { mountPeople } from "./ui/people.js";
import { Plans } from "./state/plans.js";
import { Preview } from "./canvas/preview.js";
import { mountProgress } from "./ui/progress.js";
import { keepSaving, resume } from "./state/resume.js";
import { mountSamples } from "./ui/samples.js";
import { mountSaved } from "./ui/saved-prompts.js";
import { Selection } from "./state/selection.js";
import { Session } from "./state/session.js";
import { mountSettings } from "./ui/settings.js";
import { Setup } from "./state/setup.js";
import { Shelf } from "./state/library.js";
import { mountShuffling } from "./canvas/shuffle.js";
import { Stage } from "./canvas/stage.js";
import { mountTimeline } from "./canvas/timeline.js";
import { mountTray } from "./canvas/tray.js";
import { mountVariations } from "./library/variations.js";

function build(models, fallback) {
  const setup = new Setup();
  const session = new Session(models, setup, report);
  const shelf = new Shelf();
  const panel = new Panel();
  session.addEventListener("step", () => {
    const { step, model } = session;
    clearError();
    announce(step.label);
    if (model !== shelf.info) attempt("Could not load the library", () => shelf.use(model, step.source));
    else shelf.suit(step.source);
  });
  const catchUp = ({ detail: model }) => model === shelf.model && attempt("Could not load the library", () => shelf.catchUp());
  setup.addEventListener("stocking", (event) => shelf.sparse && catchUp(event));
  setup.addEventListener("stocked", catchUp);
  session.addEventListener("news", ({ detail }) => notify(detail));

  const selection = new Selection(session);
  const pick = mountFilters(session, shelf, selection);
  function browse(concept, { slot, afresh } = {}) {
    pick(slot);
    // The same concept keeps its place in the list, unless that list is of another slot's neighbours.
    if (afresh || shelf.tabOf(concept) !== shelf.concept || shelf.similarTo) shelf.open(concept);
    // A donor's object can replace the one that has just been selected.
    if (afresh || (panel.view === "donor" && !slot?.centre)) panel.show("library");
  }
  function choose(slot) {
    selection.set(slot.centre ? slot.key : null);
    browse(slot.concept, { slot });
  }
  function open(name, read, model = session.chosen?.name ?? fallback.name) {
    session.open(name, read, model);
    // On a narrow screen the samples are a long way below the picture.
    byId("frame").scrollIntoView({ block: "nearest" });
  }

  // A click on the ground first lets go of the selected object.
  const onPick = (slot) => (selection.key && !slot.centre ? selection.set(null) : choose(slot));
  const stage = new Stage(session, shelf, selection, onPick);
  const preview = new Preview(session);
  const plans = new Plans(session, shelf, selection);
  const carrying = new Carrying(session, stage, preview);
  const completer = new Completer(session, shelf);
  const editor = { session, shelf, selection, stage, preview, plans, carrying, completer };
  const parts = new Parts(editor);
  const donor = new Donor(session, shelf, parts, panel);
  mountTray(editor, choose, browse);
  mountMoving(editor);
  mountShuffling(session);
  mountHint(session, shelf, selection);
  mountTimeline(session, stage);
  mountLibrary(session, shelf, parts);
  mountMap(session, shelf);
  mountVariations(editor, parts, panel);
  mountModels(session, models);
  mountComparing(session, models, (origin) => donor.pictures.get(origin));
  const receivers = { picture: open, donor: (name, read) => donor.open(name, read), library: mountJoining(shelf) };
  mountArrivals(session, panel, receivers);
  mountSamples(session, setup, receivers);
  mountInvitation(session, models);
  mountProgress(session, setup);
  mountPeople(session);
  mountSaved(session, open);
  mountSettings(session);
  mountExporting(session);
  keepSaving(session, models);
  return session;
}

attempt("Could not start the editor", async () => {
  const models = await api.models();
  if (models.length === 0) throw new Error("The server has no model. Make one with “slotpaint train”.");
  const fallback = models.find(({ name }) => name === document.body.dataset.defaultModel) ?? models[0];
  const [session, linked] = [build(models, fallback), linkedModel(models)];
  // If this fails, no sample is opened: it would be saved over the user's work.
  await attempt("Could not restore your work", async () => {
    if (!(await resume(session, models, fallback.name)) || linked) await switchTo(session, linked ?? fallback);
  });
});
