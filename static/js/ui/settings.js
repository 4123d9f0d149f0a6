// Seed, temperature, and whether the picture keeps its own pixels.

import { changes, session } from "../state/index.js";
import { byId, setText } from "./elements.js";

const seed = byId("seed");
const temperature = byId("temperature");
const preserve = byId("preserve");

const set = (label, name, value) => session.edit(changes.setting(label, { name, value }));
const showTemperature = () => setText("temperature-value", temperature.valueAsNumber.toFixed(2));

seed.onchange = () => seed.reportValidity() && set(`Seed ${seed.value}`, "seed", seed.valueAsNumber);
temperature.oninput = showTemperature;
temperature.onchange = () => set(`Temperature ${temperature.value}`, "temperature", temperature.valueAsNumber);
preserve.onchange = () =>
  set(preserve.checked ? "Kept the picture’s pixels" : "Drew from the slots alone", "preserve", preserve.checked);

session.on("change", () => {
  const { step, busy } = session;
  if (!step || busy) return;
  seed.value = step.seed;
  temperature.value = step.temperature;
  preserve.checked = step.preserve;
  showTemperature();
});
