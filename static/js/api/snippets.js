// A /compose request as a shell command or a Python script that needs nothing but the server.

/** JSON with one field or slot on each line. No line of it can be a here-document's end mark. */
function layOut(value, indent = "") {
  const inner = `${indent}  `;
  const block = (open, lines, close) => `${open}\n${inner}${lines.join(`,\n${inner}`)}\n${indent}${close}`;
  if (Array.isArray(value)) return block("[", value.map((slot) => JSON.stringify(slot)), "]");
  if (value === null || typeof value !== "object") return JSON.stringify(value);
  return block("{", Object.entries(value).map(([name, field]) => `"${name}": ${layOut(field, inner)}`), "}");
}

/** The body goes through standard input: a picture is longer than one argument may be. */
export function asCurl(url, body) {
  return `curl --fail --silent --show-error --globoff '${url}' \\
  --header 'Content-Type: application/json' --header 'Accept: image/png' \\
  --output slotpaint.png --data-binary @- <<'JSON'
${layOut(body)}
JSON
`;
}

/** JSON escapes the quotes inside its strings, so it never holds three in a row. */
export function asPython(url, body) {
  return `import json
from pathlib import Path
from urllib.request import Request, urlopen

body = json.loads(r"""${layOut(body)}""")
headers = {"Content-Type": "application/json", "Accept": "image/png"}
with urlopen(Request("${url}", json.dumps(body).encode(), headers)) as reply:
    Path("slotpaint.png").write_bytes(reply.read())
`;
}
