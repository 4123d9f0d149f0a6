// What the user is told before something is stored on a server that other people can reach.

import { isShared } from "../state/index.js";
import { confirmed } from "./dialogs.js";

export const libraryName = () => (isShared ? "the shared library" : "your library");

/** A sentence that says who can do that, or nothing if only the user can. */
export const whoCan = (deed) => isShared && `Everyone who can open this server will be able to ${deed}.`;

/** Resolves to whether something may go into the library. `seen` is how others will see it. Only a shared server asks. */
export const agreesToShare = async (title, seen, action) => !isShared || confirmed(title, whoCan(`${seen}, use it and delete it`), action);
