// An edit is plain data, {id, kind, label, args}, so that one that has not been drawn yet can be stored. The kinds and
// their `args` are therefore part of the format of storage.js.

import { draw } from "./drawing.js";
import { withKeptFiles } from "./kept.js";
import { notify } from "./notices.js";
import { withoutOrphans } from "./people.js";
import { newId } from "./prompt.js";
import { composedStep } from "./steps.js";

const proposers = new Map();

/**
 * Adds a kind of edit, and returns a function that makes one from a label and `args`. `propose(step, args, signal)`
 * resolves to null if there is nothing to change, to {step} for a picture that was read anew, or else to {recipe}.
 * That comes with a `reply` if it is drawn already. If it `mustShow`, it is no step unless the picture looks different.
 * Its `news` is told once it is drawn.
 */
export function defineEdit(kind, propose) {
  proposers.set(kind, propose);
  return (label, args = {}) => ({ id: newId(), kind, label, args });
}

/** Resolves to the step that an edit makes of a picture's current one, or to null. */
export async function stepAfter(picture, { kind, label, args }, signal) {
  const proposal = await proposers.get(kind)(picture.step, args, signal);
  if (!proposal) return null;
  if (proposal.step) return { ...proposal.step, label };
  const proposed = withoutOrphans(proposal.recipe);
  const [reply, recipe] = await Promise.all([proposal.reply ?? draw(proposed, signal), withKeptFiles(proposed)]);
  if (proposal.mustShow && reply.image === picture.step.picture) return null;
  if (proposal.news) notify(proposal.news);
  // The picture's step is asked for afresh, as a lock may have been set while the request was under way.
  return composedStep(newId(), label, recipe, reply, picture.step);
}
