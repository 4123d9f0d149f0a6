// The ways a picture arrives: a button, a sample, a drop or a paste.

import { api } from "./api.js";
import { byId, element, isInDialog, thumbnail } from "./elements.js";
import { sampleName } from "./models.js";
import { notify } from "./notices.js";

function mountSamples(session, receivers) {
  let shown = null;
  session.addEventListener("change", () => {
    const { model } = session;
    if (!model || model === shown) return;
    shown = model;
    for (const description of document.querySelectorAll(".model-description")) {
      description.textContent = model.description;
    }
    for (const [id, verb, receive] of [
      ["samples", "Edit", receivers.picture],
      ["donor-samples", "Borrow from", receivers.donor],
    ]) {
      const items = model.samples.map((url, index) => {
        const onclick = () => receive(sampleName(index), () => api.file(url));
        const image = Object.assign(thumbnail(), { loading: "lazy", src: url });
        const attributes = { type: "button", "aria-label": `${verb} sample ${index + 1}`, onclick };
        return element("li", {}, element("button", attributes, image));
      });
      byId(id).replaceChildren(...items);
    }
  });
}

function mountFiles(panel, receivers) {
  function take(files, receive) {
    const [file] = files;
    if (!file) return;
    receive(file.name || "Pasted picture", () => file);
    if (files.length > 1) notify("One picture at a time: the first was taken.");
  }

  for (const [button, input, receive] of [
    [byId("open"), byId("file"), receivers.picture],
    [byId("open-donor"), byId("donor-file"), receivers.donor],
  ]) {
    button.addEventListener("click", () => input.click());
    input.addEventListener("change", () => {
      take([...input.files], receive);
      // Or choosing the same file again would do nothing.
      input.value = "";
    });
  }

  window.addEventListener("paste", (event) => {
    const files = [...(event.clipboardData?.files ?? [])];
    if (files.length === 0 || isInDialog()) return;
    event.preventDefault();
    take(files, panel.view === "donor" ? receivers.donor : receivers.picture);
  });

  const targetOf = ({ target }) => (byId("panel").contains(target) ? "donor" : "picture");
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
  });
  window.addEventListener("drop", (event) => {
    endHover();
    if (!hasFiles(event)) return;
    event.preventDefault();
    take([...event.dataTransfer.files], receivers[targetOf(event)]);
  });
}

/** `receivers.picture` and `receivers.donor` each take a name and a function that gives the file. */
export function mountArrivals(session, panel, receivers) {
  mountSamples(session, receivers);
  mountFiles(panel, receivers);
}
