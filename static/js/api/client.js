// The server's public routes. Every failure leaves here as an ApiError that a person can read.

export class ApiError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }

  /** Whether the very same request might succeed later. */
  get passing() {
    return this.status === 0 || this.status === 429 || this.status >= 500;
  }
}

const UNREACHABLE = "The server did not answer. Is it still running?";

async function send(url, options, read) {
  let response;
  try {
    response = await fetch(url, options);
    if (response.ok) return await read(response);
  } catch (error) {
    throw options.signal?.aborted ? error : new ApiError(UNREACHABLE, 0);
  }
  const detail = (await response.json().catch(() => null))?.detail;
  const message = typeof detail === "string" ? detail : `The server answered with error ${response.status}.`;
  throw new ApiError(message, response.status);
}

function call(method, url, body, signal) {
  const content = body && { headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  return send(url, { method, signal, ...content }, (response) => (response.status === 204 ? null : response.json()));
}

const ofModel = (model, ...parts) => `/models/${[model, ...parts].map(encodeURIComponent).join("/")}`;

export const api = {
  file: (url) => send(url, {}, (response) => response.blob()),
  models: async () => (await call("GET", "/models")).models,
  setup: (model) => call("GET", ofModel(model, "setup")),
  pictureUrl: (model, id) => ofModel(model, "slots", id, "picture.jpg"),
  concepts: (model) => call("GET", ofModel(model, "concepts")),
  rename: (model, concept, label) => call("PATCH", ofModel(model, "concepts", concept), { label }),
  slots: (model, concept, query) =>
    call("GET", `${ofModel(model, "concepts", concept, "slots")}?${new URLSearchParams(query)}`),
  keep: (model, image, selector, at) => call("POST", ofModel(model, "slots"), { image, selector, at }),
  discard: (model, id) => call("DELETE", ofModel(model, "slots", id)),
  similar: async (model, slot, k) => (await call("POST", "/similar", { model, slot, k })).slots,
  suggest: (body) => call("POST", "/suggest", body),
  open: (model, image, signal, options) => call("POST", "/open", { model, image, ...options }, signal),
  compose: (body, signal) => call("POST", "/compose", body, signal),
  complete: (body, signal) => call("POST", "/complete", body, signal),
  shuffle: (body, signal) => call("POST", "/shuffle", body, signal),
  compare: (body, signal) => call("POST", "/compare", body, signal),
  variations: (body, signal) => call("POST", "/variations", body, signal),
  prompts: async () => (await call("GET", "/prompts")).prompts,
  savePrompt: (name, image) => call("POST", "/prompts", { name, image }),
  deletePrompt: (id) => call("DELETE", `/prompts/${encodeURIComponent(id)}`),
};
