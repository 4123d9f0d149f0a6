// What the other folders use of the editor's state. Nothing in this folder touches the page.
//
// Listeners run in the order of these lines: the library follows a new step before anything else hears of it.

export * from "./adjustments.js";
export * from "./cell-database.js";
export * from "./changes.js";
export * from "./cutouts.js";
export { useDatabase } from "./database.js";
export * from "./drawing.js";
export { defineEdit, stepAfter } from "./edits.js";
export * from "./elsewhere.js";
export * from "./emitter.js";
export * from "./library.js";
export * from "./models.js";
export * from "./notices.js";
export * from "./objects.js";
export * from "./outlines.js";
export * from "./outlining.js";
export * from "./people.js";
export * from "./pictures.js";
export * from "./plans.js";
export * from "./prompt.js";
export * from "./reading.js";
export * from "./selection.js";
export * from "./session.js";
export * from "./setup.js";
export * from "./stars.js";
export * from "./steps.js";
export { loadDonor, saveDonor } from "./storage.js";
export * from "./switching.js";
