// Loads thumbnails a few at a time. The server draws each on demand and a browser opens only six
// connections to it, so a screenful asked for at once would hold up an edit.

import { session } from "../state/index.js";
import { thumbnail } from "../ui/elements.js";

const AT_ONCE = 3;

const loaded = new Set();
let waiting = [];
let loading = 0;

/** An image that loads when its turn comes. The caller must put it on the page at once. */
export function queuedThumbnail(url) {
  if (loaded.has(url)) return thumbnail(url);
  const image = thumbnail();
  waiting.push({ image, url });
  queueMicrotask(loadNext);
  return image;
}

function loadNext() {
  // What has been scrolled past is never asked for.
  waiting = waiting.filter(({ image }) => image.isConnected);
  while (loading < AT_ONCE && waiting.length > 0 && !session.busy) {
    const { image, url } = waiting.shift();
    loading++;
    image.onload = ({ type }) => {
      if (type === "load") loaded.add(url);
      // One that failed is loaded again by ui/outage.js.
      image.onload = image.onerror = null;
      loading--;
      loadNext();
    };
    image.onerror = image.onload;
    image.src = url;
  }
}

session.on("change", loadNext);
