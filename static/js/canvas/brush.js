// The dialog that corrects a mask with a brush, beside the result. Each stroke is a step in the history.

import { pngUrl } from "../api/base64.js";
import { changes, notices, session, withoutStrokes } from "../state/index.js";
import { causeOf } from "../ui/causes.js";
import { byId, onClick, setWarnings } from "../ui/elements.js";
import { showWaiting } from "../ui/waiting.js";
import { mountPainting, setMask, showStrokes, tinted } from "./painting.js";
import { maskIdOf, masksOf, sheetOf, strokesOfMask } from "./sheets.js";

const dialog = byId("brush");
const chooser = byId("brush-part");
const picture = byId("brush-picture");
/** The mask that is being corrected (see sheets.js), and the id of the source that it was chosen in. */
let mask = null;
let sourceId = null;
let erasing = false;
let controller;

const say = (...texts) => setWarnings("brush-warnings", texts);

async function choose(id) {
  const { step } = session;
  controller?.abort();
  controller = new AbortController();
  const { signal } = controller;
  const masks = masksOf(step);
  mask = masks.find((each) => each.id === id) ?? masks[0];
  sourceId = step.source.id;
  setMask(null);
  byId("brush-sheet").ariaBusy = true;
  say();
  render();
  try {
    const sheet = await sheetOf(step, mask, signal);
    const overlay = await tinted(sheet.indices.map((index) => sheet.masks[index]));
    if (signal.aborted) return;
    picture.src = pngUrl(sheet.picture);
    byId("brush-sheet").style.setProperty("--ratio", overlay.width / overlay.height);
    setMask(overlay);
    render();
  } catch (error) {
    if (signal.aborted) return;
    picture.removeAttribute("src");
    say(`Could not show the mask. ${causeOf(error)}`);
  }
  byId("brush-sheet").ariaBusy = false;
}

function render() {
  const { step, busy } = session;
  if (!dialog.open) return;
  byId("brush-result").ariaBusy = busy;
  byId("brush-undo").ariaDisabled = !session.canUndo;
  byId("brush-redo").ariaDisabled = !session.canRedo;
  showWaiting("brush-waiting", [session.picture]);
  // The canvas shows the strokes that are on their way.
  if (busy) return;
  const masks = masksOf(step);
  mask = step.source.id === sourceId && masks.find(({ id }) => id === mask.id);
  if (!mask) return dialog.close();
  chooser.replaceChildren(...masks.map(({ id, label }) => new Option(label, id)));
  chooser.value = mask.id;
  byId("brush-result").src = pngUrl(step.picture);
  byId("brush-clear").ariaDisabled = withoutStrokes(step, mask) === step;
  const waiting = session.picture.edits.filter(({ kind, args }) => kind === "stroke" && args.mask.id === mask.id);
  showStrokes([...strokesOfMask(step, mask), ...waiting.map(({ args }) => args.stroke)]);
}

function setErasing(erases) {
  erasing = erases;
  byId("brush-add").ariaPressed = !erases;
  byId("brush-erase").ariaPressed = erases;
}

function edit(kind, label, stroke) {
  const { key, concept, centre, person } = mask.slot ?? {};
  say();
  session.edit(changes[kind](`${label} ${mask.label}`, { mask: { ...mask, slot: mask.slot && { key, concept, centre, person } }, stroke }));
}

/** Opens the dialog on the mask of a slot of the prompt, or with none on the first mask. */
export async function openBrush(slot) {
  const step = await session.settled();
  if (!step || dialog.open || masksOf(step).length === 0) return;
  picture.removeAttribute("src");
  setErasing(false);
  dialog.showModal();
  choose(slot && maskIdOf(step, step.prompt.find(({ key }) => key === slot.key) ?? step.prompt[0]));
}

mountPainting(
  ({ altKey }) => ({ radius: byId("brush-size").valueAsNumber / 200, erase: erasing !== Boolean(altKey) }),
  (stroke) => edit("stroke", "Corrected the mask of", stroke),
);
chooser.onchange = () => choose(chooser.value);
onClick("brush-add", () => setErasing(false));
onClick("brush-erase", () => setErasing(true));
onClick("brush-clear", () => edit("unbrush", "Cleared the strokes of"));
onClick("brush-undo", () => session.undo());
onClick("brush-redo", () => session.redo());
dialog.onclose = () => controller?.abort();
session.on("change", render);
// The page's own notices lie under the dialog.
notices.on("news", (text) => dialog.open && say(text));
notices.on("error", ({ what, error }) => dialog.open && say(`${what}. ${causeOf(error)}`));
