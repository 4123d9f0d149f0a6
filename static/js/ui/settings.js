// Seed, temperature, and whether the picture keeps its own pixels.

import { byId } from "./elements.js";
import { withSettings } from "../state/prompt.js";

export function mountSettings(session) {
  const [seed, temperature, preserve] = ["seed", "temperature", "preserve"].map(byId);
  const set = (label, settings) => session.edit(label, (recipe) => withSettings(recipe, settings));
  const showTemperature = () => (byId("temperature-value").textContent = temperature.valueAsNumber.toFixed(2));

  seed.addEventListener("change", () => seed.reportValidity() && set(`Seed ${seed.value}`, { seed: seed.valueAsNumber }));
  temperature.addEventListener("input", showTemperature);
  temperature.addEventListener("change", () => {
    set(`Temperature ${temperature.value}`, { temperature: temperature.valueAsNumber });
  });
  preserve.addEventListener("change", () => {
    set(preserve.checked ? "Kept the picture’s pixels" : "Drew from the slots alone", { preserve: preserve.checked });
  });

  session.addEventListener("change", () => {
    const { step, busy } = session;
    if (!step || busy) return;
    seed.value = step.seed;
    temperature.value = step.temperature;
    preserve.checked = step.preserve;
    showTemperature();
  });
}
