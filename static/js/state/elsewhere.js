// Hears of what may have changed outside this page. Emits "server" when the server's models, libraries or prompts may
// have, and whatever the editor's other tabs tell it.

import { ROOT } from "../api/address.js";
import { connection } from "../api/connection.js";
import { Emitter } from "./emitter.js";

export const elsewhere = new Emitter();

const channel = new BroadcastChannel(`slotpaint${ROOT}`);

/** Has `elsewhere` emit an event in every other tab. */
export const tellOtherTabs = (type, detail) => channel.postMessage({ type, detail });

channel.onmessage = ({ data }) => elsewhere.emit(data.type, data.detail);
connection.addEventListener("wrote", () => tellOtherTabs("server"));
connection.addEventListener("back", () => elsewhere.emit("server"));
