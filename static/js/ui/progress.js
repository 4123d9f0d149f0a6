// Shows a model's downloads: on the welcome screen, and afterwards above the library.

import { can, capitalised, library, session, setup } from "../state/index.js";
import { byId, element, fill, listItem, onClick, setShown, setWarnings } from "./elements.js";

const MEGABYTE = 1e6;
const NAMES = { DINOv2: "DINOv2, which reads photographs" };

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
  return listItem(element("strong", {}, name), element("span", {}, amount(step)), state !== "failed" && element("progress", bar));
}

const shownModel = () => session.pendingModel ?? (library.model && library.provider);

function render() {
  const { steps, problem } = setup.stateOf(shownModel()?.name);
  const unfinished = steps.filter(({ state }) => state !== "done");
  const problems = [problem, ...unfinished.map((step) => step.state === "failed" && step.problem)].filter(Boolean);
  const parent = byId(session.pendingModel ? "welcome-setup" : "library-setup");
  if (!parent.firstElementChild) parent.append(byId("setup"));
  setShown("setup", unfinished.length > 0 || problem);
  fill("setup-steps", unfinished.map(rowOf));
  // With nothing to count, what was downloaded before is being loaded, as it is after every start.
  setShown("setup-note", problems.length === 0 && unfinished.some(({ total }) => total));
  setShown("setup-retry", problems.length > 0);
  setWarnings("setup-problems", problems.map(capitalised));
}

session.on("model", (model) => can(model, "download") && setup.watch(model.name));
session.on("change", render);
setup.on("change", render);
library.on("change", render);
onClick("setup-retry", () => setup.watch(shownModel().name));
