// Loads thumbnails a few at a time. The server draws each on demand and a browser opens only six
// connections to it, so a screenful asked for at once would hold up an edit.

const AT_ONCE = 3;

export class Thumbnails {
  #session;
  #waiting = [];
  #loading = 0;
  #seen = new Set();

  constructor(session) {
    this.#session = session;
    session.addEventListener("change", () => this.#next());
  }

  load(image, url) {
    if (this.#seen.has(url)) {
      image.src = url;
      return;
    }
    this.#waiting.push({ image, url });
    // By then the caller has put the image on the page.
    queueMicrotask(() => this.#next());
  }

  #next() {
    // What has been scrolled past is never asked for.
    this.#waiting = this.#waiting.filter(({ image }) => image.isConnected);
    while (this.#loading < AT_ONCE && this.#waiting.length > 0 && !this.#session.busy) {
      const { image, url } = this.#waiting.shift();
      this.#loading++;
      image.onload = image.onerror = ({ type }) => {
        if (type === "load") this.#seen.add(url);
        this.#loading--;
        this.#next();
      };
      image.src = url;
    }
  }
}
