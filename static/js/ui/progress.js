// Shows a model's downloads: on the stage while it waits for a photograph, and afterwards above its library.

import { byId, element, withCode } from "./elements.js";

const MEGABYTE = 1e6;
const NAMES = { DINOv2: "DINOv2, which reads photographs" };

const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

function amount({ state, done, total, unit }) {
  if (state === "failed") return "Failed";
  if (state === "waiting") return "Waiting";
  if (!total) return "Loading";
  if (unit === "bytes") return `${Math.round(done / MEGABYTE)} of ${Math.round(total / MEGABYTE)} MB`;
  return `${done} of ${total} ${unit}`;
}

function rowOf(step) {
  const { state, done, total } = step;
  const name = NAMES[step.name] ?? capitalised(step.name);
  const bar = { "aria-label": name, max: total || null, value: total || state === "waiting" ? (done ?? 0) : null };
  return element("li", {}, element("strong", {}, name), element("span", {}, amount(step)), state !== "failed" && element("progress", bar));
}

export function mountProgress(session, setup) {
  const box = byId("setup");
  let shown = "";

  function render() {
    const model = session.chosen;
    const { steps, problem } = model?.keeps_pixels ? setup.stateOf(model.name) : { steps: [] };
    const unfinished = steps.filter(({ state }) => state !== "done");
    const problems = [problem, ...unfinished.map((step) => step.state === "failed" && step.problem)].filter(Boolean);
    const home = byId(session.invited ? "invitation-setup" : "library-setup");
    if (box.parentNode !== home) home.append(box);
    box.hidden = unfinished.length === 0 && !problem;
    byId("setup-steps").replaceChildren(...unfinished.map(rowOf));
    // With nothing to count, what was downloaded before is being loaded, as it is after every start.
    byId("setup-note").hidden = problems.length > 0 || !unfinished.some(({ total }) => total);
    byId("setup-retry").hidden = problems.length === 0;
    // Left alone when unchanged, or a screen reader would repeat it at every poll.
    if (problems.join() === shown) return;
    shown = problems.join();
    byId("setup-problems").replaceChildren(...problems.map((text) => element("p", {}, ...withCode(capitalised(text)))));
  }

  let watched = null;
  session.addEventListener("change", () => {
    if (session.chosen !== watched && session.chosen?.keeps_pixels) setup.watch(session.chosen.name);
    watched = session.chosen;
    render();
  });
  setup.addEventListener("change", render);
  byId("setup-retry").addEventListener("click", () => setup.watch(session.chosen.name));
}
