// Which picture to show: after a reload, when one is picked or closed, and when the model changes.

import { toBlob } from "../api/base64.js";
import { api } from "../api/client.js";
import { elsewhere } from "./elsewhere.js";
import { editsParts, listedModel, modelList, modelNamed, models, refreshModels } from "./models.js";
import { attempt, notices, notify } from "./notices.js";
import { pictures } from "./pictures.js";
import { session } from "./session.js";

let defaultName;
/** Counts the user's choices, so that a picture that is slow to load cannot overtake a later one. */
let turns = 0;

export const defaultModel = () => modelNamed(defaultName) ?? models[0];

/** A model with no samples draws one. */
function openSample({ name, samples }) {
  const read = async () => (samples.length > 0 ? api.file(samples[0]) : toBlob((await api.shuffle({ model: name })).image));
  return session.open("Sample 1", read, name);
}

/** Opens the current picture's file with another model. If it holds no work, the new picture takes its place. */
export async function reopenWith(model) {
  const { picture } = session;
  const { name, original } = picture.step.source;
  const opened = await session.open(name, () => toBlob(original), model.name);
  if (opened && picture !== session.picture && !pictures.list.find(({ id }) => id === picture.id)?.isEdited) await pictures.close(picture.id);
}

/** A picture whose model is gone stays as it is, in case that comes back. What it shows is opened with another. */
export async function showPicture(id) {
  const turn = ++turns;
  const { opening } = session;
  const picture = await pictures.load(id);
  if (turn !== turns || (session.opening && session.opening !== opening)) return;
  if (!picture) return pictures.relist();
  const { source, picture: shown } = picture.step;
  if (listedModel(source)) return session.show(picture);
  const { name } = (session.step && listedModel(session.step.source)) ?? defaultModel();
  const opened = await session.open(source.name, () => toBlob(shown === source.picture ? source.original : shown), name);
  if (opened) notify(`The server no longer has the model “${source.model}”, so your picture was opened with “${name}”.`);
}

/** Goes back to the model's last picture, or else opens its first sample or asks for a photograph. */
export async function switchTo(model) {
  turns++;
  // A picture that is being opened, or is waiting for the downloads, goes on.
  if (model.name === session.opening?.model) return session.opening.done;
  // Choosing the current model cancels the change to another.
  if (model === session.model) return session.show(session.picture);
  const own = pictures.list.filter((entry) => listedModel(entry)?.id === model.id);
  if (own.length > 0) return showPicture(own[0].id);
  return editsParts(model) ? session.waitForPhotograph(model) : openSample(model);
}

/** Shows another picture than the current one, of the same model if there is one. */
function leave() {
  const others = pictures.list.filter((entry) => entry.id !== session.picture.id && listedModel(entry));
  const next = others.find((entry) => listedModel(entry) === session.model) ?? others[0];
  if (next) return showPicture(next.id);
  const model = listedModel(session.step.source);
  return openSample(model && !editsParts(model) ? model : defaultModel());
}

export async function closePicture(id) {
  if (id === session.picture?.id) await leave();
  if (id !== session.picture?.id) await pictures.close(id);
}

/** Shows the picture with that id, or else the one that was last used. Resolves to whether one is shown. */
export async function resume(defaultModelName, id) {
  defaultName = defaultModelName;
  await pictures.start();
  const { list } = pictures;
  const entry = list.find((each) => each.id === id) ?? list[0];
  if (entry && !session.chosen && !session.opening) await showPicture(entry.id);
  return Boolean(session.chosen || session.opening);
}

// Whatever fails to arrive now is asked for at the next such event.
const followServer = () => models.length > 0 && refreshModels().catch(() => {});

elsewhere.on("server", followServer);
// Another browser may have renamed the model that a request was for.
notices.on("error", ({ error }) => error.retryable || followServer());
modelList.on("change", () => {
  const name = session.model?.name;
  if (!name || listedModel(session.step.source) || models.length === 0) return;
  attempt("Could not show another picture", async () => {
    await leave();
    notify(`The server no longer has the model “${name}”. What you made with it is still under Your pictures.`);
  });
});
