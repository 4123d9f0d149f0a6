// The server's public routes. Every failure is thrown as an ApiError with a message for the user.

import { FROM_PAGE, address } from "./address.js";
import { connection } from "./connection.js";

// No response, or that of a proxy whose server gave none.
const UNREACHABLE = [0, 502, 504];
const NO_ANSWER = "The server did not answer. Is it still running?";
const NO_TOKEN = "The server needs its token again. Reload the page to give it: your work is kept.";
// Whatever the server keeps for the editor is under these.
const KEPT = /^\/(models|prompts)\b/;

class ApiError extends Error {
  /** `status` is 0 if there was no response. */
  constructor(message, status) {
    super(message);
    this.status = status;
    this.unreachable = UNREACHABLE.includes(status);
    this.retryable = [0, 401, 429].includes(status) || status >= 500;
  }
}

async function exchange(url, options, read) {
  let response;
  try {
    response = await fetch(url, { ...options, headers: { ...options.headers, ...FROM_PAGE } });
    if (response.ok) return await read(response);
  } catch (error) {
    throw options.signal?.aborted ? error : new ApiError(NO_ANSWER, 0);
  }
  if (response.status === 401) throw new ApiError(NO_TOKEN, 401);
  const detail = (await response.json().catch(() => null))?.detail;
  const message = typeof detail === "string" ? detail : `The server answered with error ${response.status}.`;
  throw new ApiError(message, response.status);
}

const send = (url, options, read) => connection.watch(exchange(url, options, read), options.body instanceof FormData);

export async function call(method, path, body, signal) {
  const json = body && { headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const content = body instanceof FormData ? { body } : json;
  const read = (response) => (response.status === 204 ? null : response.json());
  const reply = await send(address(path), { method, signal, ...content }, read);
  if (method !== "GET" && KEPT.test(path)) connection.dispatchEvent(new Event("wrote"));
  return reply;
}

const get = (path, query) => call("GET", query ? `${path}?${new URLSearchParams(query)}` : path);

/** A function that posts a body to the route, and takes an AbortSignal too. */
const post = (path) => (body, signal) => call("POST", path, body, signal);

export const modelPath = (...parts) => `/models/${parts.map(encodeURIComponent).join("/")}`;

export const api = {
  file: (url) => send(url, {}, (response) => response.blob()),
  models: () => get("/models"),
  setup: (model) => get(modelPath(model, "setup")),
  pictureUrl: (model, id) => address(modelPath(model, "slots", id, "picture.jpg")),
  thumbnailUrl: ({ name, revision }, id) => address(`${modelPath(name, "slots", id, "thumbnail.png")}?v=${revision}`),
  slotFile: (model, id) => api.file(address(modelPath(model, "slots", id, "slot.png"))),
  concepts: (model) => get(modelPath(model, "concepts")),
  rename: (model, concept, label) => call("PATCH", modelPath(model, "concepts", concept), { label }),
  slots: (model, concept, query) => get(modelPath(model, "concepts", concept, "slots"), query),
  keep: (model, body) => call("POST", modelPath(model, "slots"), body),
  discard: (model, id) => call("DELETE", modelPath(model, "slots", id)),
  similar: post("/similar"),
  suggest: post("/suggest"),
  chooseModel: post("/choose_model"),
  open: post("/open"),
  progress: (ticket) => get("/progress", { ticket }),
  select: post("/select"),
  cutout: post("/cutout"),
  locate: post("/locate"),
  compose: post("/compose"),
  /** The same picture as a file of that media type. */
  composeFile: (body, type) => {
    const headers = { "Content-Type": "application/json", Accept: type };
    return send(address("/compose"), { method: "POST", headers, body: JSON.stringify(body) }, (response) => response.blob());
  },
  variations: post("/variations"),
  complete: post("/complete"),
  shuffle: post("/shuffle"),
  compare: post("/compare"),
  prompts: async () => (await get("/prompts")).prompts,
  savePrompt: post("/prompts"),
  deletePrompt: (id) => call("DELETE", `/prompts/${encodeURIComponent(id)}`),
  cellPicture: (cell) => api.file(address(`${cell}/picture`)),
  tellCell: (cell, body) => call("PUT", `${cell}/request`, body),
  votePair: (query) => get("/votes/pair", query),
  vote: post("/votes"),
};
