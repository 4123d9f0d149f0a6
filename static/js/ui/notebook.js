// The editor in a notebook's cell: it starts with the notebook's picture, and tells the notebook of each step.

import { api } from "../api/client.js";
import { attempt, cellDatabase, exportRequest, session, useDatabase } from "../state/index.js";

/** The cell's address, and the name of its picture. An ordinary editor has neither. */
const { cell, picture } = document.body.dataset;

/** Opens the notebook's picture. Returns false if there is none. */
export async function openCellPicture(model) {
  if (picture) await session.open(picture, () => api.cellPicture(cell), model.name);
  return Boolean(picture);
}

let latest;
let sending = Promise.resolve();

/** Sends the request that draws the current step at full size. The notebook draws it only when it is asked to. */
const send = () => api.tellCell(cell, exportRequest(latest));

if (cell) {
  useDatabase(cellDatabase(cell));
  session.on("change", () => {
    if (!session.step || session.step === latest) return;
    latest = session.step;
    // One at a time, so that an earlier step cannot arrive after a later one.
    sending = sending.then(() => attempt("Could not tell the notebook of this step", send));
  });
}
