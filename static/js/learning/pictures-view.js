// The view that takes a folder or a zip. Its subject is the model to add them to, or "" for a new model.

import { learningApi } from "../api/learning.js";
import { byId, onClick, setShown, setText } from "../ui/elements.js";
import { learningOptions, setTitle, show, showSkipped, shownSubject, views } from "./dialog.js";
import { jobs } from "./jobs.js";
import { chosenFiles, sendFiles } from "./sending.js";
import { counted, inUnits } from "./wording.js";

function showSending(title) {
  setShown("dropzone", !title);
  setShown("sending", title);
  setText("sending-title", title);
  setText("sending-amount", "");
  byId("sending-progress").removeAttribute("value");
}

function showProgress(sent, total) {
  setText("sending-amount", sent ? `${inUnits(sent)} of ${inUnits(total)}` : inUnits(total));
  if (sent) byId("sending-progress").value = sent / total;
}

async function send(model, gather, options, signal) {
  showSending("Looking through the files");
  const files = await gather(options, signal);
  showSending(files.length === 1 ? `Sending “${files[0].path}”` : `Sending ${counted(files.length, "file")}`);
  const upload = await sendFiles(files, options, signal, showProgress);
  const fewest = model ? 1 : options.limits.fewest_pictures;
  if (upload.pictures < fewest) {
    showSkipped("refused-files", await learningApi.skippedInUpload(upload.id));
    await learningApi.deleteUpload(upload.id);
    throw new Error(model ? "There is no readable picture in that." : `That has ${counted(upload.pictures, "different readable picture")}, and a model needs at least ${fewest}.`);
  }
  if (!model) return show("kind", upload.id);
  const job = await learningApi.addPictures(model, upload.id).catch(async (error) => {
    await learningApi.deleteUpload(upload.id);
    throw error;
  });
  await jobs.refresh();
  return show("job", job.id);
}

/** With `gather`, which resolves to files, they are sent at once. */
views.pictures = async (model, signal, gather) => {
  setTitle(model ? `Add pictures to “${model}”` : "New model");
  setText("dropzone-lead", model ? "Their parts join its library. The model itself stays as it is." : "Slotpaint finds their parts by itself. They need no labels, and can be of any size and framing.");
  showSending();
  showSkipped("refused-files", []);
  const options = await learningOptions();
  const { fewest_pictures: fewest, pictures, unpacked_bytes: unpacked, request_bytes: zipped } = options.limits;
  setText("upload-limits", `${model ? 1 : fewest} to ${counted(pictures, "picture")}, and ${inUnits(unpacked)} in all. A zip can be ${inUnits(zipped)}.`);
  if (gather) await send(model, gather, options, signal).finally(() => signal.aborted || showSending());
};

/** Sends files for the model that the view is asking about, or else for a new one. */
export const takeFiles = (gather) => show("pictures", shownSubject("pictures"), gather);

export function mountPicturesView() {
  for (const [button, id] of [["choose-folder", "folder-input"], ["choose-files", "files-input"]]) {
    const input = byId(id);
    onClick(button, () => input.click());
    input.onchange = () => {
      const files = chosenFiles(input);
      input.value = "";
      takeFiles(() => files);
    };
  }
  onClick("stop-sending", () => takeFiles());
}
