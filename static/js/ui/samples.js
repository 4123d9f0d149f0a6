// The pictures to try. A model for photographs that ships with none offers some of its library's.

import { api } from "../api/client.js";
import { byId, element, thumbnail } from "./elements.js";
import { sampleName } from "./model-picker.js";

const FROM_LIBRARY = 6;
const AMONG = 500;

async function libraryPictures(model) {
  const { concepts } = await api.concepts(model);
  const concept = concepts.find(({ name }) => name === "face") ?? concepts[0];
  if (!concept?.size) return [];
  const tiles = (await api.slots(model, concept.name, { limit: AMONG })).slots.filter(({ kept }) => !kept);
  // Neighbours in a library tend to be alike.
  const stride = Math.max(1, Math.floor(tiles.length / FROM_LIBRARY));
  return tiles.filter((_, index) => index % stride === 0).slice(0, FROM_LIBRARY).map(({ id }) => api.pictureUrl(model, id));
}

/** `receivers.picture` and `receivers.donor` each take a name and a function that gives the file. */
export function mountSamples(session, setup, receivers) {
  function show(urls) {
    for (const [id, verb, receive] of [
      ["samples", "Edit", receivers.picture],
      ["donor-samples", "Borrow from", receivers.donor],
      ["invitation-samples", "Try", receivers.picture],
    ]) {
      const items = urls.map((url, index) => {
        const onclick = () => receive(sampleName(index), () => api.file(url));
        const image = Object.assign(thumbnail(), { loading: "lazy", src: url });
        const attributes = { type: "button", "aria-label": `${verb} sample ${index + 1}`, onclick };
        return element("li", {}, element("button", attributes, image));
      });
      byId(id).replaceChildren(...items);
    }
  }

  let shown = null;
  session.addEventListener("change", () => {
    const model = session.chosen;
    if (!model || model === shown) return;
    shown = model;
    for (const description of document.querySelectorAll(".model-description")) {
      description.textContent = model.description;
    }
    show(model.samples);
  });
  setup.addEventListener("stocked", async ({ detail: name }) => {
    if (shown?.name !== name || shown.samples.length > 0) return;
    // Samples are a convenience, and the library says what is wrong with it.
    const urls = await libraryPictures(name).catch(() => []);
    if (shown.name === name) show(urls);
  });
}
