"""`work.sqlite3` in the data folder: the slots that users keep, their concept labels and saved prompts.

SQLite makes each write atomic, and lets several servers share the folder.
"""

import hashlib
import json
import math
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import astuple, dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from slotpaint.errors import InputError, NotFound
from slotpaint.folders import plain_name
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
# Whoever changes a kept slot changes the stamp, which tells a reader so at once however many slots there are.
STAMPING = "CREATE TABLE IF NOT EXISTS stamp AS SELECT random() AS value;" + "".join(
    f"CREATE TRIGGER IF NOT EXISTS stamp_{event} AFTER {event} ON kept BEGIN UPDATE stamp SET value = random(); END;"
    for event in ("insert", "update", "delete")
)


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
    state: tuple[object, ...]
    """It changes when the slot is stored again."""


@dataclass(frozen=True)
class SavedPrompt:
    id: str
    name: str
    model: str


class Work:
    """The database of saved work. The first write creates it, so merely editing leaves nothing in the data folder."""

    def __init__(self, data_dir: Path) -> None:
        self.data_dir = data_dir
        self.path = data_dir / FILE
        self.read_only = False
        """If set, what is stored in an older form is left in it."""

    def _run(self, sql: str, *values: object) -> list[Any]:
        if not self.path.exists():
            return []
        with database(self.path, VERSION, TABLES) as connection:
            # A text that is not UTF-8 would fail the whole query.
            connection.text_factory = lambda text: text.decode(errors="replace")
            return connection.execute(sql, values).fetchall()

    @contextmanager
    def _changing(self) -> Iterator[sqlite3.Connection]:
        """Take the write lock. What the block deletes or replaces is overwritten, and the file gives the space back."""
        with database(self.path, VERSION, TABLES) as connection:
            connection.executescript(f"PRAGMA secure_delete = ON; BEGIN IMMEDIATE; {STAMPING}")
            yield connection
            connection.commit()
            # A file is rewritten once to make it shrink. That needs room, so on a full disk it waits for the next time.
            with suppress(sqlite3.OperationalError):
                if not connection.execute("PRAGMA auto_vacuum").fetchone()[0]:
                    connection.executescript("PRAGMA auto_vacuum = FULL; VACUUM;")

    def _change(self, sql: str, *values: object) -> bool:
        """Run a statement, and return whether it changed any row."""
        with self._changing() as connection:
            return connection.execute(sql, values).rowcount > 0

    def kept_rows(self, model: str) -> list[KeptRow]:
        """List a model's kept slots, newest first, without reading their pictures."""
        columns = "CAST(id AS TEXT), concept, colour, rowid, length(vector), length(picture)"
        rows = self._run(f"SELECT {columns} FROM kept WHERE model = ? ORDER BY rowid DESC", model)
        return [KeptRow(id, tuple(state)) for id, *state in rows]

    def kept_state(self, model: str) -> object:
        """Return something that changes whenever `kept_rows` does, and is much quicker to get."""
        if self._run("SELECT name FROM sqlite_master WHERE name = 'stamp'"):
            return self._run("SELECT value FROM stamp")
        return self.kept_rows(model)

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
        self._change("REPLACE INTO kept VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", model, *plain, json.dumps(vector), picture)

    def update(self, model: str, slot: KeptSlot) -> bool:
        """Store a slot's new form in its old place, and return whether that was done. A deleted one stays so."""
        changes = "fingerprint = ?, x = ?, y = ?, vector = ?, picture = ?"
        values = slot.fingerprint, slot.x, slot.y, json.dumps(slot.vector), slot.picture, model, slot.id
        return not self.read_only and self._change(f"UPDATE kept SET {changes} WHERE model = ? AND id = ?", *values)

    def forget(self, model: str, id: str) -> bool:
        """Delete a kept slot, and return whether there was one."""
        return self.path.exists() and self._change("DELETE FROM kept WHERE model = ? AND id = ?", model, id)

    def labels(self, model: str) -> dict[str, str]:
        return dict(self._run("SELECT concept, label FROM labels WHERE model = ?", model))

    def set_label(self, model: str, concept: str, label: str, concepts: Collection[str] = ()) -> None:
        """Label a concept, unless another of the model's `concepts` has that label or name.

        A concept can always take its own name back. Another that was labelled so then gets its own name too.
        """
        with self._changing() as connection:
            labels = dict(connection.execute("SELECT concept, label FROM labels WHERE model = ?", (model,)))
            for other in concepts:
                if other == concept or plain_name(label) not in (
                    plain_name(other),
                    plain_name(labels.get(other, other)),
                ):
                    continue
                if label != concept:
                    raise InputError("label", f"another concept is already called {label!r}")
                connection.execute("DELETE FROM labels WHERE model = ? AND concept = ?", (model, other))
            connection.execute("REPLACE INTO labels VALUES (?, ?, ?)", (model, concept, label))

    def rename_model(self, model: str, new: str | None) -> None:
        """File all of a model's work under a new name, or with None delete it."""
        if not self.path.exists():
            return
        with self._changing() as connection:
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
        self._change("REPLACE INTO prompts VALUES (?, ?, ?, ?)", *astuple(saved), picture)
        return saved

    def prompt_picture(self, id: str) -> bytes:
        for (picture,) in self._run("SELECT picture FROM prompts WHERE id = ?", id):
            return bytes(picture)
        raise NotFound("id", f"there is no saved prompt {id!r}")

    def delete_prompt(self, id: str) -> None:
        self.prompt_picture(id)
        self._change("DELETE FROM prompts WHERE id = ?", id)
