// The blind A/B page. Only the server knows which model drew which side.

import { pngUrl } from "./api/base64.js";
import { api } from "./api/client.js";
import { causeOf } from "./ui/causes.js";
import { byId, element, fill, hasModifier, onClick, setShown, setText } from "./ui/elements.js";

const VOTER = "slotpaint-voter";
const KEYS = { ArrowLeft: "left", ArrowRight: "right" };
const SIDES = Object.values(KEYS);

const ballot = byId("ballot");
let study = new URLSearchParams(location.search).get("study");
/** The id of the pair that can be voted on. It is null while a request is under way. */
let pair = null;
let cast = 0;

/** Random, and kept so that a report can say how many browsers its votes came from. */
function voterId() {
  const fresh = crypto.getRandomValues(new BigUint64Array(1))[0].toString(16).padStart(16, "0");
  try {
    if (!localStorage.getItem(VOTER)) localStorage.setItem(VOTER, fresh);
    return localStorage.getItem(VOTER);
  } catch {
    return fresh;
  }
}

const voter = voterId();

async function showNext() {
  try {
    const next = await api.votePair(study ? { study } : {});
    for (const side of SIDES) byId(side).querySelector("img").src = pngUrl(next[side]);
    fill("real", next.real.map((png) => element("img", { src: pngUrl(png), alt: "A real picture" })));
    study = next.study;
    pair = next.pair;
    setText("problem", "");
  } catch (error) {
    setText("problem", causeOf(error));
  }
  ballot.hidden = !pair;
  ballot.ariaBusy = false;
  setShown("retry", !pair);
}

async function vote(side) {
  if (!pair || byId(side).disabled) return;
  const chosen = { study, pair, side, voter };
  pair = null;
  ballot.ariaBusy = true;
  try {
    await api.vote(chosen);
  } catch (error) {
    setText("problem", `Your vote was not counted. ${causeOf(error)}`);
    ballot.ariaBusy = false;
    pair = chosen.pair;
    return;
  }
  cast += 1;
  setText("count", `Thank you. You have cast ${cast} ${cast === 1 ? "vote" : "votes"}.`);
  await showNext();
}

// A held key or a double click would vote on a pair that nobody has looked at.
for (const side of SIDES) onClick(side, (event) => event.detail < 2 && vote(side));
addEventListener("keydown", (event) => {
  if (event.repeat) {
    if (event.key === "Enter") event.preventDefault();
  } else if (KEYS[event.key] && !hasModifier(event)) {
    vote(KEYS[event.key]);
  }
});
onClick("retry", showNext);
showNext();
