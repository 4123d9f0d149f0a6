// Pure changes to an undo history: {steps, index}.

export const EMPTY = { steps: [], index: -1 };
const LONGEST = 60;

export const current = ({ steps, index }) => steps[index] ?? null;

/** The step follows the current one. What could have been redone is dropped. */
export function pushed({ steps, index }, step) {
  const kept = [...steps.slice(0, index + 1), step].slice(-LONGEST);
  return { steps: kept, index: kept.length - 1 };
}

export function movedTo(history, index) {
  return index in history.steps ? { ...history, index } : history;
}

/** The current step is replaced, for changes that are not worth an undo. */
export function amended({ steps, index }, step) {
  return { steps: steps.with(index, step), index };
}

/** Only the steps that pass the test. If the current one does not, the last that does is current. */
export function filtered(history, test) {
  const steps = history.steps.filter(test);
  const index = steps.indexOf(current(history));
  return { steps, index: index < 0 ? steps.length - 1 : index };
}
