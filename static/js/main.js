// Builds the editor from its parts and opens the first picture.

import { api } from "./api.js";
import { mountArrivals, openSample } from "./arrivals.js";
import { Donor } from "./donor.js";
import { byId } from "./elements.js";
import { mountExporting } from "./exporting.js";
import { mountFilters } from "./filters.js";
import { mountLibrary } from "./library.js";
import { announce, attempt, clearError, notify, report } from "./notices.js";
import { Panel } from "./panel.js";
import { Parts } from "./parts.js";
import { Preview } from "./preview.js";
import { keepSaving, resume } from "./resume.js";
import { mountSaved } from "./saved.js";
import { Session } from "./session.js";
import { mountSettings } from "./settings.js";
import { Shelf } from "./shelf.js";
import { Stage } from "./stage.js";
import { mountTimeline } from "./timeline.js";
import { mountTray } from "./tray.js";
import { mountVariations } from "./variations.js";

function build(models, fallback) {
  const session = new Session(models, report);
  const shelf = new Shelf();
  const panel = new Panel();
  session.addEventListener("step", () => {
    const { label, source } = session.step;
    clearError();
    announce(label);
    if (source.model !== shelf.model) attempt("Could not load the library", () => shelf.use(source.model));
  });
  session.addEventListener("news", ({ detail }) => notify(detail));

  const pick = mountFilters(session, shelf);
  function browse(concept, { slot, afresh } = {}) {
    pick(slot);
    // The same concept keeps its place in the list, unless that list is of another slot's neighbours.
    if (afresh || concept !== shelf.concept || shelf.similarTo) shelf.open(concept);
    if (afresh || panel.view === "donor") panel.show("library");
  }
  function open(name, read, model = session.model?.name ?? fallback.name) {
    session.open(name, read, model);
    // On a narrow screen the samples are a long way below the picture.
    byId("frame").scrollIntoView({ block: "nearest" });
  }

  const stage = new Stage(session, shelf, (slot) => browse(slot.concept, { slot }));
  const parts = new Parts(session, shelf, new Preview(session));
  const donor = new Donor(session, shelf, parts, panel);
  mountTray(session, shelf, stage, browse);
  mountTimeline(session, stage);
  mountLibrary(session, shelf, parts);
  mountVariations(session, shelf, parts, panel);
  mountArrivals(session, models, panel, { picture: open, donor: (name, read) => donor.open(name, read) });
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
  const session = build(models, fallback);
  // If this fails, no sample is opened: it would be saved over the user's work.
  await attempt("Could not restore your work", async () => {
    if (!(await resume(session, models, fallback.name))) await openSample(session, fallback);
  });
});
