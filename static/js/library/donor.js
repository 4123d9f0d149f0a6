// A second picture, whose parts can be dragged across.

import { draggable, isDragging } from "../ui/drag.js";
import { byId, element } from "../ui/elements.js";
import { attempt, clearError } from "../ui/notices.js";
import { offerPeople } from "../ui/people.js";
import { pngUrl, toBase64 } from "../ui/images.js";
import { indicesOf } from "../state/prompt.js";
import { regionsOf } from "../canvas/regions.js";
import { loadDonor, saveDonor } from "../state/storage.js";

/** Each object is a part, as are the other slots of each concept together. */
function partsOf({ source, prompt: own }) {
  const prompt = source.ids ? own.map((slot) => ({ ...slot, donor: source })) : own;
  return prompt.flatMap(({ concept, centre }, index) => {
    const indices = centre ? [index] : indicesOf(prompt, concept);
    return indices[0] === index ? [{ concept, indices, slots: indices.map((each) => prompt[each]) }] : [];
  });
}

export class Donor {
  /** The picture of every donor since the page was loaded, by the `origin` of its slots. */
  pictures = new Map();
  #session;
  #shelf;
  #parts;
  #panel;
  #controller = null;
  /** {name, image, at?}: all that is needed to read the donor again with another model. */
  #file = null;
  /** {step, regions, parts}, as the current model reads the file. */
  #read = null;
  #lit = null;

  constructor(session, shelf, parts, panel) {
    this.#session = session;
    this.#shelf = shelf;
    this.#parts = parts;
    this.#panel = panel;
    loadDonor().then((file) => {
      this.#file ??= file;
      this.#catchUp();
    });
    panel.addEventListener("change", () => this.#catchUp());
    session.addEventListener("step", () => this.#catchUp());
    shelf.addEventListener("concepts", () => this.#render());
    byId("remove-donor").addEventListener("click", () => {
      this.#controller?.abort();
      this.#set(null, null);
      byId("open-donor").focus();
    });

    const picture = byId("donor-picture");
    const under = (event) => {
      const index = this.#read.regions.under(event, picture);
      return this.#read.parts.find(({ indices }) => indices.includes(index));
    };
    picture.addEventListener("pointermove", (event) => isDragging() || this.#light(under(event)));
    picture.addEventListener("pointerleave", () => this.#light(null));
    picture.addEventListener("click", (event) => parts.wear(under(event)));
    draggable(picture, (event) => parts.load(under(event), this.#cutOut(under(event))));
  }

  /** `read` gives the file as a Blob. */
  open(name, read) {
    this.#load(name, async () => toBase64(await read()));
    this.#panel.show("donor");
  }

  #load(name, image, at) {
    return attempt(`Could not open “${name}” as the donor`, async () => {
      this.#controller?.abort();
      const controller = (this.#controller = new AbortController());
      byId("donor-status").textContent = `Opening “${name}”…`;
      try {
        const { name: model, keeps_pixels } = this.#session.model;
        const read = (original) => this.#session.read(model, { name, original, at }, controller.signal);
        let step = await read(await image());
        // A recipe brings its own model, whose slots are of no use here. The working copy has no recipe.
        if (step.source.model !== model) step = await read(step.picture);
        const regions = await regionsOf(step);
        if (controller.signal.aborted) return;
        clearError();
        this.pictures.set(step.source.id, step.picture);
        const file = keeps_pixels ? { name, image: step.source.original, at } : { name, image: step.picture };
        this.#set(file, { step, regions, parts: partsOf(step) });
      } finally {
        if (this.#controller === controller) {
          this.#controller = null;
          byId("donor-status").textContent = "";
        }
      }
      this.#catchUp();
    });
  }

  /** Reads the file again, once it is in view, after a reload or a change of model. */
  #catchUp() {
    const model = this.#session.model?.name;
    if (!this.#file || !model || this.#read?.step.source.model === model) return;
    this.#read = null;
    this.#render();
    const { name, image, at } = this.#file;
    if (this.#panel.view === "donor" && !this.#controller) this.#load(name, () => image, at);
  }

  #set(file, read) {
    this.#file = file;
    this.#read = read;
    // The history's own saving tells the user if the browser stores nothing.
    saveDonor(file).catch(() => {});
    this.#render();
  }

  #cutOut({ indices, slots }) {
    return this.#read.regions.cutOut(indices, Boolean(slots[0].centre));
  }

  #light(part) {
    if (part === this.#lit) return;
    this.#lit = part;
    const canvas = byId("donor-highlight");
    canvas.hidden = !part;
    if (part) this.#read.regions.light(part.indices, canvas);
  }

  #render() {
    this.#light(null);
    byId("donor").hidden = !this.#read;
    byId("donor-invitation").hidden = Boolean(this.#read);
    if (!this.#read) return;
    const { picture, prompt, source } = this.#read.step;
    byId("donor-picture").src = pngUrl(picture);
    byId("donor-picture").alt = `The donor: ${source.name}`;
    byId("donor-warnings").textContent = source.warnings.join(" ").replaceAll("`", "");
    offerPeople(byId("donor-people"), source, "Borrow from", (at) => this.#load(source.name, () => source.original, at));
    const items = this.#read.parts.map((part) => {
      const label = this.#shelf.nameIn(prompt, part.indices[0]);
      const button = element(
        "button",
        { type: "button", "data-part": part.concept, "aria-label": `Take ${label} from the donor` },
        element("span", { class: "cut-out" }, this.#cutOut(part)),
        element("span", { class: "card-name" }, label),
      );
      return element("li", {}, this.#parts.offer(button, part));
    });
    byId("donor-parts").replaceChildren(...items);
  }
}
