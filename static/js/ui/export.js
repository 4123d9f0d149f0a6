// The ways a result leaves the editor: as a full-size PNG with its recipe, as a JPEG, or as code.

import { api } from "../api/client.js";
import { showText } from "./dialogs.js";
import { byId, element } from "./elements.js";
import { attempt, notify } from "./notices.js";
import { toBlob, toJpeg } from "./images.js";
import { asCurl, asPython } from "../api/snippets.js";
import { donorsOf, exportRequest, fullSize, stemOf, workingCopy } from "../state/steps.js";

// Terminals and editors choke on a paste of several megabytes.
const LONGEST_PASTE = 1_000_000;
const DOWNLOAD_MS = 60_000;

const isLarge = ({ original, picture }) => original.length > Math.max(LONGEST_PASTE, picture.length);

const pasteable = (source) => (isLarge(source) ? workingCopy(source) : fullSize(source));

export const exported = async (step, options) => (await api.compose({ ...exportRequest(step), ...options })).image;

function mountDownload(session, button, extension, toFile) {
  const download = async () => {
    if (button.getAttribute("aria-busy") === "true") return;
    button.setAttribute("aria-busy", true);
    try {
      const step = await session.settled();
      if (!step) return;
      const href = URL.createObjectURL(await toFile(await exported(step)));
      element("a", { href, download: `${stemOf(step)}-slotpaint.${extension}` }).click();
      setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_MS);
    } finally {
      button.setAttribute("aria-busy", false);
    }
  };
  button.addEventListener("click", () => attempt("Could not export the picture", download));
}

export function mountExporting(session) {
  mountDownload(session, byId("download"), "png", toBlob);
  mountDownload(session, byId("download-jpeg"), "jpg", toJpeg);

  async function copy(language, write) {
    byId("more").hidePopover();
    const step = await session.settled();
    if (!step) return;
    const text = write(`${location.origin}/compose`, exportRequest(step, pasteable));
    const reduced = step.preserve && isLarge(step.source) && " Your file is large, so the request holds a reduced copy as base.image.";
    const note = reduced || (donorsOf(step).some(isLarge) ? " The donor’s file is large, so the request holds a reduced copy." : "");
    try {
      await navigator.clipboard.writeText(text);
      notify(`Copied as ${language}. It writes slotpaint.png.${note}`);
    } catch {
      // Browsers keep the clipboard from pages that reach another machine over plain HTTP.
      showText(`Copy as ${language}`, `Copy this text. It writes slotpaint.png.${note}`, text);
    }
  }
  byId("copy-curl").addEventListener("click", () => copy("curl", asCurl));
  byId("copy-python").addEventListener("click", () => copy("Python", asPython));
}
