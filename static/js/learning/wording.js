// How amounts, times and the states of jobs are put into words.

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export function inUnits(bytes) {
  const [size, unit] = [[2 ** 30, "GiB"], [2 ** 20, "MiB"]].find(([least]) => bytes >= least) ?? [2 ** 10, "KiB"];
  return `${Number((bytes / size).toPrecision(3))} ${unit}`;
}

function timeLeft(seconds) {
  if (seconds < 55) return `about ${5 * Math.max(Math.ceil(seconds / 5), 1)} s left`;
  return seconds < 5400 ? `about ${Math.round(seconds / 60)} min left` : `about ${(seconds / 3600).toFixed(1)} h left`;
}

const STATES = { waiting: "Waiting for its turn", cancelling: "Stopping", cancelled: "Cancelled", failed: "It could not finish", done: "Finished" };

export const stageOf = ({ state, stage, unit }) => STATES[state] ?? (stage === null ? "Starting" : unit === "B" ? `Getting ${stage}` : stage);

export const timeOf = ({ seconds_left: left }) => (left === null ? "" : timeLeft(left));

/** How far the job's stage has come, and the time that it has left. */
export function amountOf(job) {
  const { done, total, unit } = job;
  const amount = unit === "B" ? inUnits : (count) => Math.round(count).toLocaleString("en");
  return joined(total && unit !== "s" && `${amount(done)} of ${amount(total)}`, timeOf(job));
}

/** The terminal's flag for a kind means nothing beside a button that chooses it. */
export const adviceOf = ({ advice }) => advice.replaceAll(/ \(--preset [\w-]+\)/g, "");

export const joined = (...texts) => texts.filter(Boolean).join(" · ");
