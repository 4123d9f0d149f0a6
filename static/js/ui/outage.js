// Says when the server does not answer, and loads again the images that failed meanwhile.

import { connection } from "../api/connection.js";
import { element, fill } from "./elements.js";

const MESSAGES = {
  away: "The server is not answering. Your edits are kept, and you can try them again when it is back.",
  slow: "The server is taking a long time. You can wait, or cancel an edit with Undo.",
};

/** The images that have failed while the server was there. They get one more try. */
const retried = new WeakSet();

connection.addEventListener("change", () => {
  const message = MESSAGES[connection.state];
  fill("outage", message ? [element("p", { class: "notice outage" }, message)] : []);
});

async function loadAgain({ target: image }) {
  if (!(image instanceof HTMLImageElement) || !image.src.startsWith(location.origin)) return;
  if (!(await connection.untilAnswering())) {
    if (retried.has(image)) return;
    retried.add(image);
  }
  if (image.isConnected) image.src = image.getAttribute("src");
}

// An image's error does not bubble.
document.addEventListener("error", loadAgain, true);
