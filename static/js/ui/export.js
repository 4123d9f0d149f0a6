// The ways a result leaves the editor: as a full-size PNG with its recipe, as a JPEG, or as code.

import { address } from "../api/address.js";
import { api } from "../api/client.js";
import { asCurl, asPython } from "../api/snippets.js";
import { attempt, donorsOf, exportRequest, fullSize, notify, session, stemOf, workingCopy } from "../state/index.js";
import { showText } from "./dialogs.js";
import { byId, element, onClick } from "./elements.js";

// Terminals and editors choke on a paste of several megabytes.
const LONGEST_PASTE = 1_000_000;
const DOWNLOAD_MS = 60_000;

const isLarge = ({ original, picture }) => original?.length > Math.max(LONGEST_PASTE, picture.length);

const pasteable = (source) => (isLarge(source) ? workingCopy(source) : fullSize(source));

export const exported = async (step, options) => (await api.compose({ ...exportRequest(step), ...options })).image;

/** `make(step)` resolves to {name, file}. The button is busy meanwhile. */
export const download = (button, make) =>
  attempt("Could not export the picture", async () => {
    if (button.ariaBusy === "true") return;
    button.ariaBusy = true;
    try {
      const { name, file } = (await session.withResult(make)) ?? {};
      if (!file) return;
      const href = URL.createObjectURL(file);
      element("a", { href, download: name }).click();
      setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_MS);
    } finally {
      button.ariaBusy = false;
    }
  });

// The server writes the file, as a canvas would drop its colour profile and its resolution.
const downloadResult = (button, extension, type) =>
  download(button, async (step) => ({ name: `${stemOf(step)}-slotpaint.${extension}`, file: await api.composeFile(exportRequest(step), type) }));

function sizeNote(step) {
  if (isLarge(step.source)) return " Your file is large, so the request holds a reduced copy as base.image.";
  return donorsOf(step).some(isLarge) ? " The donor’s file is large, so the request holds a reduced copy." : "";
}

async function copyStep(step, language, write) {
  const needsToken = "needsToken" in document.body.dataset;
  const text = write(location.origin + address("/compose"), exportRequest(step, pasteable), needsToken);
  const note = `It ${needsToken ? "reads the token from SLOTPAINT_TOKEN, and " : ""}writes slotpaint.png.${sizeNote(step)}`;
  try {
    await navigator.clipboard.writeText(text);
    notify(`Copied as ${language}. ${note}`);
  } catch {
    // Browsers keep the clipboard from pages that reach another machine over plain HTTP.
    showText(`Copy as ${language}`, `Copy this text. ${note}`, text);
  }
}

function copy(language, write) {
  byId("more").hidePopover();
  attempt("Could not copy the request", () => session.withResult((step) => copyStep(step, language, write)));
}

onClick("download", (event) => downloadResult(event.currentTarget, "png", "image/png"));
onClick("download-jpeg", (event) => downloadResult(event.currentTarget, "jpg", "image/jpeg"));
onClick("download-psd", ({ currentTarget }) => {
  byId("more").hidePopover();
  notify("Making the layers. That takes a few seconds.");
  downloadResult(currentTarget, "psd", "image/vnd.adobe.photoshop");
});
onClick("copy-curl", () => copy("curl", asCurl));
onClick("copy-python", () => copy("Python", asPython));
