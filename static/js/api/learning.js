// The server's routes for uploads, jobs, review and a user's own models.

import { address } from "./address.js";
import { call, modelPath } from "./client.js";

/** `files` is a list of {path, file}. */
function form(field, files) {
  const body = new FormData();
  for (const { path, file } of files) body.append(field, file, path);
  return body;
}

export const learningApi = {
  options: () => call("GET", "/learning"),
  createUpload: (name, signal) => call("POST", "/uploads", { name }, signal),
  addFiles: (id, files, signal) => call("POST", `/uploads/${id}/files`, form("files", files), signal),
  upload: (id) => call("GET", `/uploads/${id}`),
  previewUrl: (id) => address(`/uploads/${id}/preview.jpg`),
  skippedInUpload: async (id) => (await call("GET", `/uploads/${id}/skipped`)).files,
  suggestion: (id) => call("POST", `/uploads/${id}/suggestion`),
  deleteUpload: (id) => call("DELETE", `/uploads/${id}`),

  jobs: async () => (await call("GET", "/jobs")).jobs,
  learn: (body) => call("POST", "/jobs", body),
  addPictures: (model, upload) => call("POST", modelPath(model, "pictures"), { upload }),
  skippedInJob: async (id) => (await call("GET", `/jobs/${id}/skipped`)).files,
  cancel: (id) => call("POST", `/jobs/${id}/cancel`),
  resume: (id, minutes) => call("POST", `/jobs/${id}/resume`, { minutes }),
  deleteJob: (id) => call("DELETE", `/jobs/${id}`),

  ownModels: async () => (await call("GET", "/own-models")).models,
  renameModel: (model, name) => call("PATCH", modelPath(model), { name }),
  deleteModel: (model) => call("DELETE", modelPath(model)),
  exportUrl: (model) => address(modelPath(model, "export")),
  importModel: (file) => call("POST", "/models/import", form("file", [{ path: file.name, file }])),
  heldPictures: (model) => call("GET", modelPath(model, "pictures")),
  deletePictures: (model, keys) => call("POST", modelPath(model, "pictures", "delete"), { keys }),

  parts: (model) => call("GET", modelPath(model, "parts")),
  resize: (model, count) => call("POST", modelPath(model, "parts", "resize"), { count }),
  merge: (model, names) => call("POST", modelPath(model, "parts", "merge"), { names }),
  undoReview: (model) => call("POST", modelPath(model, "parts", "undo")),
  split: (model, part) => call("POST", modelPath(model, "parts", part, "split")),
  renamePart: (model, part, name) => call("PATCH", modelPath(model, "parts", part), { name }),
};
