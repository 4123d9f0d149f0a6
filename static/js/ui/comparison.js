// The dialog that shows the prompt as two models draw it.

import { pngUrl } from "../api/base64.js";
import { api } from "../api/client.js";
import { can, compareRequest, modelList, models, session } from "../state/index.js";
import { causeOf } from "./causes.js";
import { byId, element, fill, onClick, paragraph, setShown, setText } from "./elements.js";

/** The {picture, frame} of every donor since the page was loaded, by the `origin` of its slots. */
export const donorPictures = new Map();

const dialog = byId("comparison");
const chooser = byId("against");
const sides = byId("sides");
/** The second model that was last chosen for each first one. */
const lastChoices = new Map();
let controller;

const otherModels = (model) => models.filter((other) => other !== model && can(other, "compare"));

function show(results, messages) {
  sides.querySelectorAll("img").forEach((image, index) => {
    const result = results[index];
    if (!result) return image.removeAttribute("src");
    image.src = pngUrl(result.image);
    image.alt = `The prompt as ${result.model} draws it`;
  });
  fill("comparison-warnings", messages.map((text) => paragraph(text)));
}

async function draw() {
  controller?.abort();
  controller = new AbortController();
  const { signal } = controller;
  const { step, model } = session;
  const against = chooser.value;
  show([{ model: model.name, image: step.picture }], []);
  sides.ariaBusy = Boolean(against);
  setShown("no-second-model", !against);
  if (!against) return;
  lastChoices.set(model.name, against);
  try {
    const reply = await api.compare(compareRequest(step, against, donorPictures), signal);
    show(reply.sides, reply.sides.flatMap((side) => side.warnings));
  } catch (error) {
    if (signal.aborted) return;
    show([], [`Could not compare the models. ${causeOf(error)}`]);
  }
  sides.ariaBusy = false;
}

const optionGroup = (label, some) =>
  some.length > 0 ? [element("optgroup", { label }, ...some.map(({ name }) => new Option(name, name)))] : [];

onClick("compare-models", async () => {
  if (!(await session.settled())) return;
  const { model } = session;
  const others = otherModels(model);
  // A description says what a model's pictures are like. Models that share one suit each other, and others may too.
  const alike = others.filter(({ description }) => description === model.description);
  chooser.replaceChildren(
    element("option", { value: "", disabled: "" }, "Choose a model"),
    ...optionGroup("Of pictures like these", alike),
    ...optionGroup("Other models", others.filter((other) => !alike.includes(other))),
  );
  const last = others.find(({ name }) => name === lastChoices.get(model.name));
  chooser.value = (last ?? alike[0] ?? (others.length === 1 ? others[0] : null))?.name ?? "";
  setText("first-model", model.name);
  dialog.showModal();
  draw();
});

chooser.onchange = draw;
dialog.onclose = () => controller?.abort();
const offer = () => setShown("compare-models", can(session.chosen, "compare") && otherModels(session.chosen).length > 0);
session.on("model", offer);
modelList.on("change", offer);
