// The dialog for a user's own models. It shows one view at a time, and the address says which, so a reload returns to it.

import { learningApi } from "../api/learning.js";
import { attempt, capitalised, elsewhere, modelNamed, refreshModels, switchTo } from "../state/index.js";
import { causeOf } from "../ui/causes.js";
import { byId, element, listItem, onClick, setShown, setText, setWarnings, span } from "../ui/elements.js";
import { counted } from "./wording.js";

// A longer list of skipped files is cut short.
const MOST_LISTED = 500;

/** By name, a function that fills the view in. It is given the view's `subject`, such as a job's id, and a signal. */
export const views = {};

/** {name, subject, controller}, or null while the dialog is closed. */
let current = null;
let options = null;

/** The kinds of model and the limits, from /learning. */
export async function learningOptions() {
  options ??= await learningApi.options();
  return options;
}

export const shownSubject = (name) => (current?.name === name ? current.subject : undefined);

export const setTitle = (title) => setText("model-dialog-title", title);

/** The server names the request's field first, which means nothing here. */
const showError = (error) => setWarnings("model-dialog-error", error ? [causeOf(error)] : []);

/** Runs an action, and shows its failure in the dialog. */
export async function trying(action) {
  showError();
  try {
    return await action();
  } catch (error) {
    if (error.name !== "AbortError") showError(error);
  }
}

/** A listener for a button, which pulses while the action runs and takes no second press. */
export const busyWith = (action) => async ({ currentTarget: control }) => {
  if (control.ariaBusy) return;
  control.ariaBusy = true;
  await trying(action);
  control.ariaBusy = null;
};

const setAddress = (hash) => history.replaceState(null, "", location.pathname + location.search + hash);

/** The signal that the view is given aborts when the user leaves it. */
export function show(name, subject = "", ...more) {
  current?.controller.abort();
  current = { name, subject, controller: new AbortController() };
  for (const view of byId("model-dialog").querySelectorAll("[data-view]")) view.hidden = view.dataset.view !== name;
  setShown("model-dialog-back", name !== "models");
  setAddress(`#${new URLSearchParams({ [name]: subject })}`);
  if (!byId("model-dialog").open) byId("model-dialog").showModal();
  byId("model-dialog-title").focus();
  return trying(() => views[name](subject, current.controller.signal, ...more));
}

export function showAddressedView() {
  const [[name, subject] = []] = new URLSearchParams(location.hash.slice(1));
  if (Object.hasOwn(views, name)) show(name, subject);
}

export function openInEditor(name) {
  byId("model-dialog").close();
  attempt(`Could not open “${name}”`, async () => {
    await refreshModels();
    if (!modelNamed(name)) throw new Error("The server no longer has that model.");
    await switchTo(modelNamed(name));
  });
}

/** Fills one of the lists of skipped files. */
export function showSkipped(id, files) {
  const rows = files.slice(0, MOST_LISTED).map(({ file, reason }) => listItem(span("", file), span("", capitalised(reason))));
  if (files.length > MOST_LISTED) rows.push(element("li", {}, `And ${counted(files.length - MOST_LISTED, "other")}`));
  setShown(id, files.length > 0);
  byId(id).querySelector("summary").textContent = `${counted(files.length, "file")} skipped`;
  byId(id).querySelector("ul").replaceChildren(...rows);
}

export function mountDialog() {
  onClick("model-dialog-back", () => show("models"));
  onClick("model-dialog-close", () => byId("model-dialog").close());
  byId("model-dialog").onclose = () => {
    if (byId("model-dialog").open) return;
    current?.controller.abort();
    current = null;
    setAddress("");
    elsewhere.emit("server");
  };
}
