// Variations of a photograph. Each is the edit itself, drawn on a small close-up of the chosen head.

import { api } from "../api/client.js";
import { around, asPng, decode } from "../ui/images.js";
import { partOfTile, withPart } from "../state/prompt.js";
import { composeRequest, idsOf, workingCopy } from "../state/steps.js";

const HEAD = { side: 384, zoom: 1 };

let latest = null;

async function closeUpOf(source, signal) {
  if (latest?.source === source) return latest.copy;
  const { box, centre } = source.people.find(({ chosen }) => chosen);
  const { canvas, within } = around(await decode(source.picture), box, HEAD);
  const image = asPng(canvas);
  const reply = await api.open(source.model, image, signal, { at: within(centre) });
  const copy = { image, ids: idsOf(reply, source.ids.picture) };
  latest = { source, copy };
  return copy;
}

/** The step's picture with a library tile in the place of its concept's slots. */
export async function closeUpWith(step, tile, signal) {
  const closeUp = await closeUpOf(step.source, signal);
  const copyOf = (source) => (source === step.source ? closeUp : workingCopy(source));
  return (await api.compose(composeRequest(withPart(step, partOfTile(tile), Infinity), copyOf), signal)).image;
}
