// The dialog that shows the prompt as two models draw it.

import { api } from "../api/client.js";
import { byId, element } from "./elements.js";
import { pngUrl } from "./images.js";
import { compareRequest } from "../state/steps.js";

/** `donorPicture(origin)` gives the picture that a borrowed slot came from, if it is still known. */
export function mountComparing(session, models, donorPicture) {
  const [dialog, chooser, sides] = ["comparison", "against", "sides"].map(byId);
  const [ours, theirs] = sides.querySelectorAll("img");
  /** The second model that was last chosen for each first one. */
  const rivals = new Map();
  let controller = null;

  function show([first, second], messages) {
    for (const [image, side] of [[ours, first], [theirs, second]]) {
      if (side) Object.assign(image, { src: pngUrl(side.image), alt: `The prompt as ${side.model} draws it` });
      else image.removeAttribute("src");
    }
    byId("comparison-warnings").replaceChildren(...messages.map((text) => element("p", {}, text)));
  }

  async function draw() {
    controller?.abort();
    const { signal } = (controller = new AbortController());
    const { step } = session;
    show([{ model: step.source.model, image: step.picture }], []);
    sides.setAttribute("aria-busy", Boolean(chooser.value));
    byId("no-rival").hidden = Boolean(chooser.value);
    if (!chooser.value) return;
    rivals.set(step.source.model, chooser.value);
    try {
      const reply = await api.compare(compareRequest(step, chooser.value, donorPicture), signal);
      show(reply.sides, reply.sides.flatMap((side) => side.warnings));
    } catch (error) {
      if (signal.aborted) return;
      show([], [`Could not compare the models. ${error.message}`]);
    }
    sides.setAttribute("aria-busy", false);
  }

  async function open() {
    if (!(await session.settled())) return;
    const { model } = session;
    const others = models.filter((other) => other !== model && !other.keeps_pixels);
    // A description says what a model's pictures are like, so models of the same data share one.
    const alike = others.filter(({ description }) => description === model.description);
    const group = (label, some) =>
      some.length > 0 && element("optgroup", { label }, ...some.map(({ name }) => element("option", { value: name }, name)));
    const options = [
      element("option", { value: "", disabled: "" }, "Choose a model"),
      group("Of pictures like these", alike),
      group("Of other pictures", others.filter((other) => !alike.includes(other))),
    ];
    chooser.replaceChildren(...options.filter(Boolean));
    chooser.value = rivals.get(model.name) ?? alike[0]?.name ?? "";
    byId("first-model").textContent = model.name;
    dialog.showModal();
    draw();
  }

  byId("compare-models").hidden = models.filter((model) => !model.keeps_pixels).length < 2;
  byId("compare-models").addEventListener("click", open);
  chooser.addEventListener("change", draw);
  dialog.addEventListener("close", () => controller?.abort());
}
