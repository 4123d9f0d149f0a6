// The blind A/B page. Only the server knows which model drew which side.

import { byId, element } from "./ui/elements.js";

const VOTER = "slotpaint-voter";
const KEYS = { ArrowLeft: "left", ArrowRight: "right" };
const SIDES = Object.values(KEYS);

let study = new URLSearchParams(location.search).get("study");
/** The id of the pair that can be voted on. It is null while a request is under way. */
let pair = null;
let cast = 0;

/** Random, and kept so that a report can say how many browsers its votes came from. */
function voterId() {
  const fresh = Array.from(crypto.getRandomValues(new Uint8Array(8)), (byte) => byte.toString(16).padStart(2, "0")).join("");
  try {
    if (!localStorage.getItem(VOTER)) localStorage.setItem(VOTER, fresh);
    return localStorage.getItem(VOTER);
  } catch {
    return fresh;
  }
}

const voter = voterId();
const source = (base64) => `data:image/png;base64,${base64}`;

async function request(url, options) {
  const response = await fetch(url, options).catch(() => null);
  if (!response) throw new Error("The server did not answer. Is it still running?");
  if (response.ok) return response;
  throw new Error((await response.json().catch(() => null))?.detail ?? `The server answered with error ${response.status}.`);
}

async function showNext() {
  try {
    const next = await (await request(`/votes/pair?${new URLSearchParams(study ? { study } : {})}`)).json();
    for (const side of SIDES) byId(side).querySelector("img").src = source(next[side]);
    byId("real").replaceChildren(...next.real.map((png) => element("img", { src: source(png), alt: "A real picture" })));
    ({ study, pair } = next);
    byId("problem").textContent = "";
  } catch (error) {
    byId("problem").textContent = error.message;
  }
  byId("ballot").hidden = !pair;
  byId("retry").hidden = Boolean(pair);
  byId("ballot").setAttribute("aria-busy", "false");
}

async function vote(side) {
  if (!pair || byId(side).disabled) return;
  const chosen = { study, pair, side, voter };
  pair = null;
  byId("ballot").setAttribute("aria-busy", "true");
  try {
    await request("/votes", { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(chosen) });
  } catch (error) {
    byId("problem").textContent = `Your vote was not counted. ${error.message}`;
    byId("ballot").setAttribute("aria-busy", "false");
    pair = chosen.pair;
    return;
  }
  cast += 1;
  byId("count").textContent = `Thank you. You have cast ${cast} ${cast === 1 ? "vote" : "votes"}.`;
  await showNext();
}

// A held key or a double click would vote on a pair that nobody has looked at.
for (const side of SIDES) byId(side).addEventListener("click", (event) => event.detail < 2 && vote(side));
addEventListener("keydown", (event) => {
  if (event.repeat) {
    if (event.key === "Enter") event.preventDefault();
  } else if (KEYS[event.key] && !(event.altKey || event.ctrlKey || event.metaKey)) {
    vote(KEYS[event.key]);
  }
});
byId("retry").addEventListener("click", showNext);
showNext();
