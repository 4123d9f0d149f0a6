// Messages for the user, which ui/notices.js shows. Emits "news" with a text, and "error" with {what, error, retry}.
// An error may have an `alternative` to offer: {label, run}.

import { connection } from "../api/connection.js";
import { Emitter } from "./emitter.js";
import { PromptError } from "./prompt.js";

export const notices = new Emitter();

/** An empty text removes the news. */
export const notify = (text) => notices.emit("news", text);

/** A change that the prompt does not allow is only news. */
export function report(what, error, retry) {
  if (error instanceof PromptError) notify(error.message);
  else notices.emit("error", { what, error, retry });
}

/** Like `attempt`, for an action that only reads. While the server is away, it waits to be run again. */
export const keepTrying = (what, action) =>
  attempt(what, async () => {
    for (;;) {
      try {
        return await action();
      } catch (error) {
        if (!error.unreachable) throw error;
      }
      await new Promise((resolve) => connection.addEventListener("back", resolve, { once: true }));
    }
  });

/** Runs an action, and reports its failure with an offer to run it again. */
export async function attempt(what, action) {
  try {
    await action();
  } catch (error) {
    if (error.name !== "AbortError") report(what, error, () => attempt(what, action));
  }
}
