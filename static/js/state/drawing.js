// Has the server draw recipes. One that was drawn ahead of its edit, for a drag or a preview, is not drawn twice.

import { api } from "../api/client.js";
import { drawRequest } from "./steps.js";

/** {body, controller, reply}: the latest request of `drawAhead`. */
let ahead = null;
/** {body, reply}: the latest request of `drawPreview`. */
let previewed = null;

function ask(body, signal) {
  const afresh = () => api.compose(body, signal);
  return previewed?.body === JSON.stringify(body) ? previewed.reply.catch(afresh) : afresh();
}

/** Resolves to the reply of /compose. */
export function draw(recipe, signal) {
  const body = drawRequest(recipe);
  if (ahead?.body !== JSON.stringify(body)) return ask(body, signal);
  const { controller, reply } = ahead;
  ahead = null;
  signal.addEventListener("abort", () => controller.abort());
  return reply;
}

/** `onDrawn` is given the picture. Returns a function that cancels the request, unless an edit has taken it over. */
export function drawAhead(recipe, onDrawn) {
  const body = drawRequest(recipe);
  const controller = new AbortController();
  const request = { body: JSON.stringify(body), controller, reply: ask(body, controller.signal) };
  // A failure is reported by the edit, if that follows.
  request.reply.then(({ image }) => ahead === request && onDrawn?.(image)).catch(() => {});
  ahead = request;
  return () => {
    if (ahead !== request) return;
    ahead = null;
    controller.abort();
  };
}

/** Draws a recipe just as an edit would, and gives the picture. */
export async function drawPreview(recipe) {
  const body = drawRequest(recipe);
  previewed = { body: JSON.stringify(body), reply: api.compose(body) };
  return (await previewed.reply).image;
}
