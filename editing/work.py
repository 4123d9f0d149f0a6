"""`work.sqlite3` in the data folder: the slots that users keep, their concept labels and saved prompts.

SQLite makes each write atomic, and lets several servers share the folder.
"""

import hashlib
import json
import math
import unicodedata
from collections.abc import Collection
from dataclasses import astuple, dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from slotpaint.errors import InputError, NotFound
from slotpaint.stored import database, reporting_damage

VERSION = 1
FILE = "work.sqlite3"
TABLES = """
CREATE TABLE IF NOT EXISTS kept (
    model TEXT, id TEXT, fingerprint TEXT, concept TEXT, colour TEXT, x REAL, y REAL, vector TEXT, picture BLOB,
    PRIMARY KEY (model, id)
);
CREATE TABLE IF NOT EXISTS labels (model TEXT, concept TEXT, label TEXT, PRIMARY KEY (model, concept));
CREATE TABLE IF NOT EXISTS prompts (id TEXT PRIMARY KEY, name TEXT, model TEXT, picture BLOB);
"""


@dataclass(frozen=True)
class KeptSlot:
    """A slot that a user kept, as it is stored."""

    id: str
    fingerprint: str
    concept: str
    colour: str
    x: float
    """With `y`, a point of the part in `picture`, at which other weights can encode the slot again."""
    y: float
    vector: list[float]
    picture: bytes


_KEPT_SLOT = TypeAdapter(KeptSlot)
_KEPT_FIELDS = [field.name for field in fields(KeptSlot)]


class KeptRow(NamedTuple):
    id: str
    concept: str
    colour: str
    state: tuple[object, ...]
    """It changes when the slot is stored again."""


@dataclass(frozen=True)
class SavedPrompt:
    id: str
    name: str
    model: str


def _plain(label: str) -> str:
    """Return a label without what a reader would not tell apart: its case, its spacing and its encoding."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split())


class Work:
    """The database of saved work. The first write creates it, so merely editing leaves nothing in the data folder."""

    def __init__(self, data_dir: Path) -> None:
        self.data_dir = data_dir
        self.path = data_dir / FILE

    def _run(self, sql: str, *values: object) -> list[Any]:
        if sql.startswith("SELECT") and not self.path.exists():
            return []
        with database(self.path, VERSION, TABLES) as connection:
            # A text that is not UTF-8 would fail the whole query.
            connection.text_factory = lambda text: text.decode(errors="replace")
            return connection.execute(sql, values).fetchall()

    def kept_rows(self, model: str) -> list[KeptRow]:
        """List a model's kept slots, newest first, without reading their pictures."""
        columns = "CAST(id AS TEXT), concept, colour, rowid, length(vector), length(picture)"
        rows = self._run(f"SELECT {columns} FROM kept WHERE model = ? ORDER BY rowid DESC", model)
        return [KeptRow(id, concept, colour, tuple(state)) for id, concept, colour, *state in rows]

    def kept(self, model: str, id: str) -> KeptSlot | None:
        """Return a kept slot, or None if there is none. A damaged one raises an `InputError`."""
        for row in self._run("SELECT * FROM kept WHERE model = ? AND id = ?", model, id):
            with reporting_damage("id", f"the kept slot {id!r}"):
                _, *plain, vector, picture = row
                values = (*plain, json.loads(vector), picture)
                slot = _KEPT_SLOT.validate_python(dict(zip(_KEPT_FIELDS, values, strict=True)))
                if not all(map(math.isfinite, (slot.x, slot.y, *slot.vector))):
                    raise ValueError("a number of it is not finite")
                return slot
        return None

    def keep(self, model: str, slot: KeptSlot) -> None:
        *plain, vector, picture = astuple(slot)
        self._run("REPLACE INTO kept VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", model, *plain, json.dumps(vector), picture)

    def forget(self, model: str, id: str) -> None:
        self._run("DELETE FROM kept WHERE model = ? AND id = ?", model, id)

    def labels(self, model: str) -> dict[str, str]:
        return dict(self._run("SELECT concept, label FROM labels WHERE model = ?", model))

    def set_label(self, model: str, concept: str, label: str, concepts: Collection[str] = ()) -> None:
        """Label a concept, unless another of the model's `concepts` has that label or name.

        A concept can always take its own name back. Another that was labelled so then gets its own name too.
        """
        with database(self.path, VERSION, TABLES) as connection:
            # The write lock comes first, so that two servers cannot both find one label free.
            connection.execute("BEGIN IMMEDIATE")
            labels = dict(connection.execute("SELECT concept, label FROM labels WHERE model = ?", (model,)))
            for other in concepts:
                if other == concept or _plain(label) not in (_plain(other), _plain(labels.get(other, other))):
                    continue
                if label != concept:
                    raise InputError("label", f"another concept is already called {label!r}")
                connection.execute("DELETE FROM labels WHERE model = ? AND concept = ?", (model, other))
            connection.execute("REPLACE INTO labels VALUES (?, ?, ?)", (model, concept, label))

    def rename_model(self, model: str, new: str | None) -> None:
        """File all of a model's work under a new name, or with None delete it."""
        if not self.path.exists():
            return
        with database(self.path, VERSION, TABLES) as connection:
            for table in ("kept", "labels", "prompts"):
                if new is None:
                    connection.execute(f"DELETE FROM {table} WHERE model = ?", (model,))
                else:
                    connection.execute(f"UPDATE OR REPLACE {table} SET model = ? WHERE model = ?", (new, model))

    def prompts(self) -> list[SavedPrompt]:
        """List the saved prompts, newest first."""
        return [SavedPrompt(*row) for row in self._run("SELECT id, name, model FROM prompts ORDER BY rowid DESC")]

    def save_prompt(self, name: str, model: str, picture: bytes) -> SavedPrompt:
        """Save a PNG with a recipe, replacing any prompt of the same name."""
        saved = SavedPrompt(hashlib.sha256(name.encode()).hexdigest()[:16], name, model)
        self._run("REPLACE INTO prompts VALUES (?, ?, ?, ?)", *astuple(saved), picture)
        return saved

    def prompt_picture(self, id: str) -> bytes:
        for (picture,) in self._run("SELECT picture FROM prompts WHERE id = ?", id):
            return bytes(picture)
        raise NotFound("id", f"there is no saved prompt {id!r}")

    def delete_prompt(self, id: str) -> None:
        self.prompt_picture(id)
        self._run("DELETE FROM prompts WHERE id = ?", id)
