// A /compose request as a shell command or a Python script that needs nothing but the server. A token is
// read from the environment, so that it is not passed on with the text.

/** JSON with one field or slot on each line. No line of it can be a here-document's end mark. */
function layOut(value, indent = "") {
  const inner = `${indent}  `;
  const block = (open, lines, close) => `${open}\n${inner}${lines.join(`,\n${inner}`)}\n${indent}${close}`;
  if (Array.isArray(value)) return block("[", value.map((slot) => JSON.stringify(slot)), "]");
  if (value === null || typeof value !== "object") return JSON.stringify(value);
  const fields = Object.entries(value).filter(([, field]) => field !== undefined);
  return block("{", fields.map(([name, field]) => `"${name}": ${layOut(field, inner)}`), "}");
}

/** The body goes through standard input: a picture is longer than one argument may be. */
export function asCurl(url, body, needsToken) {
  const token = needsToken ? `\n  --header "Authorization: Bearer \${SLOTPAINT_TOKEN:?set it to the token of the server}" \\` : "";
  return `curl --fail --silent --show-error --globoff '${url}' \\${token}
  --header 'Content-Type: application/json' --header 'Accept: image/png' \\
  --output slotpaint.png --data-binary @- <<'JSON'
${layOut(body)}
JSON
`;
}

/** JSON escapes the quotes inside its strings, so it never holds three in a row. */
export function asPython(url, body, needsToken) {
  const token = needsToken ? `\nheaders["Authorization"] = "Bearer " + os.environ["SLOTPAINT_TOKEN"]` : "";
  return `import json${needsToken ? "\nimport os" : ""}
from pathlib import Path
from urllib.request import Request, urlopen

body = json.loads(r"""${layOut(body)}""")
headers = {"Content-Type": "application/json", "Accept": "image/png"}${token}
with urlopen(Request("${url}", json.dumps(body).encode(), headers)) as reply:
    Path("slotpaint.png").write_bytes(reply.read())
`;
}
