// The pictures to try. A model that downloads its library, and ships with no samples, offers some of the library's.

import { api } from "../api/client.js";
import { session, setup } from "../state/index.js";
import { button, fill, lazyThumbnail, listItem } from "./elements.js";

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

function fillList(id, urls, verb, receive) {
  const items = urls.map((url, index) => {
    const onclick = () => receive(`Sample ${index + 1}`, () => api.file(url));
    return listItem(button({ "aria-label": `${verb} sample ${index + 1}`, onclick }, lazyThumbnail(url)));
  });
  fill(id, items);
}

/** `picture` and `donor` each take a name and a function that gives the file. */
export function mountSamples({ picture, donor }) {
  function show(urls) {
    fillList("samples", urls, "Edit", picture);
    fillList("donor-samples", urls, "Borrow from", donor);
    fillList("welcome-samples", urls, "Try", picture);
  }

  session.on("model", ({ description, samples }) => {
    for (const note of document.querySelectorAll(".model-description")) note.textContent = description;
    show(samples);
  });
  setup.on("finished", async (name) => {
    const model = session.chosen;
    if (model?.name !== name || model.samples.length > 0) return;
    // Samples are a convenience, and the library reports its own failures.
    const urls = await libraryPictures(name).catch(() => []);
    if (model === session.chosen) show(urls);
  });
}
