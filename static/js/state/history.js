// Pure changes to one picture's undo history: {steps, index}.

const LONGEST = 60;

export const begunWith = (step) => ({ steps: [step], index: 0 });

export const current = ({ steps, index }) => steps[index];

/** Whether it holds any work, or only a picture as it was opened. */
export const isEdited = ({ steps }) => steps.length > 1 || steps[0].picture !== steps[0].source.picture;

/** The step follows the current one. What could have been redone is dropped. The picture as it was opened never is. */
export function pushed({ steps, index }, step) {
  const kept = [steps[0], ...[...steps.slice(1, index + 1), step].slice(1 - LONGEST)];
  return { steps: kept, index: kept.length - 1 };
}

export function movedTo(history, index) {
  return index in history.steps && index !== history.index ? { ...history, index } : history;
}

/** The current step is replaced, for changes that are not worth an undo. */
export function amended({ steps, index }, step) {
  return { steps: steps.with(index, step), index };
}
