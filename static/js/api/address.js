// Where the server is. A proxy may serve it under a sub-path, such as /paint.

/** That sub-path, or an empty text. */
export const ROOT = new URL("../../..", import.meta.url).pathname.slice(0, -1);

/** The URL of a route. Those in the server's replies are whole already. */
export const address = (path) => ROOT + path;

/** No other site can send this header unless the server lets it, so it is proof of origin where a proxy hides the host. */
export const FROM_PAGE = { "Slotpaint-Page": "1" };
