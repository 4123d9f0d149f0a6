// Errors as a page words them. It imports no state, as the voting page has none.

/** An error as a sentence. The server names the request's field first, which means nothing to someone using a page. */
export function causeOf({ message }) {
  const [, field, cause] = /^(?:([a-z_][\w.[\]]*): )?(.*)$/s.exec(message);
  const subject = field && cause.startsWith("must ") ? `the ${field.split(".").at(-1).replace(/\[\d+\]/g, "")} ` : "";
  const text = (subject + cause).replace(/`([^`]*)`/g, "“$1”");
  return text.charAt(0).toUpperCase() + text.slice(1) + (/[.!?]$/.test(text) ? "" : ".");
}
