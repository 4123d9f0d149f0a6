// Takes files from a file button, a drop or a paste.

import { can, notify, session } from "../state/index.js";
import { byId, isDialogOpen, isReadOnly, listen } from "./elements.js";
import { panel } from "./panel.js";

const panelTarget = () => (can(session.model, "keep_pixels") && panel.view === "library" && !isReadOnly ? "library" : "donor");
const targetOf = (event) => (byId("panel").contains(event.target) ? panelTarget() : "picture");
const hasFiles = (event) => event.dataTransfer?.types.includes("Files");
const endHover = () => delete document.body.dataset.fileOver;

/**
 * `receivers.picture`, `receivers.donor` and `receivers.backdrop` each take a name and a function that gives the file.
 * `receivers.library` takes a list of files.
 */
export function mountFileInput(receivers) {
  function take([...files], target) {
    const [file] = files;
    if (!file) return;
    if (target === "library") return receivers.library(files);
    receivers[target](file.name || "Pasted picture", () => file);
    if (files.length > 1) notify("One picture at a time: the first was taken.");
  }

  // Each of these inputs is hidden, and follows the button that opens it.
  for (const input of document.querySelectorAll("input[data-receiver]")) {
    input.previousElementSibling.onclick = () => input.click();
    input.onchange = () => {
      take(input.files, input.dataset.receiver);
      // Or choosing the same file again would do nothing.
      input.value = "";
    };
  }

  let entered;
  listen(window, {
    paste: (event) => {
      const files = event.clipboardData?.files;
      if (!files?.length || isDialogOpen()) return;
      event.preventDefault();
      take(files, panel.view === "donor" && !session.pendingModel ? "donor" : "picture");
    },
    // Entering a child comes before leaving its parent, so the drag has left the window when the two match.
    dragenter: (event) => (entered = event.target),
    dragleave: (event) => event.target === entered && endHover(),
    dragover: (event) => {
      if (!hasFiles(event)) return;
      event.preventDefault();
      document.body.dataset.fileOver = targetOf(event);
      byId("panel").dataset.takes = panelTarget();
    },
    drop: (event) => {
      endHover();
      if (!hasFiles(event)) return;
      event.preventDefault();
      take(event.dataTransfer.files, targetOf(event));
    },
  });
}
