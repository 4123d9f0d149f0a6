// The ways a file arrives: a button, a drop or a paste.

import { byId, isInDialog } from "./elements.js";
import { notify } from "./notices.js";

/**
 * `receivers.picture` and `receivers.donor` each take a name and a function that gives the file.
 * `receivers.library` takes a list of files.
 */
export function mountArrivals(session, panel, receivers) {
  function take(files, target) {
    const [file] = files;
    if (!file) return;
    if (target === "library") return receivers.library(files);
    receivers[target](file.name || "Pasted picture", () => file);
    if (files.length > 1) notify("One picture at a time: the first was taken.");
  }

  for (const [button, input, target] of [
    [byId("open"), byId("file"), "picture"],
    [byId("invitation-open"), byId("invitation-file"), "picture"],
    [byId("open-donor"), byId("donor-file"), "donor"],
    [byId("add-to-library"), byId("library-files"), "library"],
  ]) {
    button.addEventListener("click", () => input.click());
    input.addEventListener("change", () => {
      take([...input.files], target);
      // Or choosing the same file again would do nothing.
      input.value = "";
    });
  }

  window.addEventListener("paste", (event) => {
    const files = [...(event.clipboardData?.files ?? [])];
    if (files.length === 0 || isInDialog()) return;
    event.preventDefault();
    take(files, panel.view === "donor" && !session.invited ? "donor" : "picture");
  });

  const panelTarget = () => (session.model?.keeps_pixels && panel.view === "library" ? "library" : "donor");
  const targetOf = ({ target }) => (byId("panel").contains(target) ? panelTarget() : "picture");
  const hasFiles = (event) => event.dataTransfer?.types.includes("Files");
  const endHover = () => delete document.body.dataset.fileOver;
  // Entering a child comes before leaving its parent, so the drag has left the window when the two match.
  let entered = null;
  window.addEventListener("dragenter", (event) => (entered = event.target));
  window.addEventListener("dragleave", (event) => event.target === entered && endHover());
  window.addEventListener("dragover", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    document.body.dataset.fileOver = targetOf(event);
    byId("panel").dataset.takes = panelTarget();
  });
  window.addEventListener("drop", (event) => {
    endHover();
    if (!hasFiles(event)) return;
    event.preventDefault();
    take([...event.dataTransfer.files], targetOf(event));
  });
}
