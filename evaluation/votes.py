"""`votes.sqlite3` in the data folder: studies of two models' compositions, and people's blind votes on them."""

import hashlib
import hmac
import json
import random
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from slotpaint.errors import NotFound
from slotpaint.stored import database

VERSION = 1
FILE = "votes.sqlite3"
TABLES = """
CREATE TABLE IF NOT EXISTS studies (id TEXT PRIMARY KEY, secret BLOB, models TEXT, pictures INTEGER);
CREATE TABLE IF NOT EXISTS pictures (study TEXT, model INTEGER, number INTEGER, png BLOB,
    PRIMARY KEY (study, model, number));
CREATE TABLE IF NOT EXISTS votes (study TEXT, pair TEXT, voter TEXT, side TEXT, model INTEGER, time TEXT,
    PRIMARY KEY (study, pair));
"""
SIDES = ("left", "right")
# In the column `model`, which is otherwise 0 or 1.
REAL = -1
NO_STUDY = "there is nothing to vote on; `slotpaint evaluate NAME --against OTHER` prepares a study"


@dataclass(frozen=True)
class Candidate:
    """One of a study's two models, with its compositions."""

    name: str
    fingerprint: str
    pictures: Sequence[bytes]
    """The contents of PNG files."""


@dataclass(frozen=True)
class Pair:
    """Two compositions to choose between, and real pictures to judge by. It is all that a voter is told."""

    study: str
    id: str
    left: bytes
    right: bytes
    real: list[bytes]


@dataclass(frozen=True)
class Tally:
    """How one model fared in the votes against another."""

    against: str
    votes: int
    won: int
    voters: int


def _laid_out(secret: bytes, pair: str, pictures: int) -> list[tuple[int, int]]:
    """Return each side's model and picture. They follow from the pair's id, so any server can count a vote."""
    rng = random.Random(hmac.digest(secret, pair.encode(), "sha256"))
    return [(model, rng.randrange(pictures)) for model in rng.sample([0, 1], 2)]


class Votes:
    def __init__(self, data_dir: Path) -> None:
        self.path = data_dir / FILE
        self._open = partial(database, self.path, VERSION, TABLES)

    def prepare(self, first: Candidate, second: Candidate, real: Sequence[bytes]) -> str:
        """Store a study as the newest, and return its id, which is the same for the same pictures."""
        models = json.dumps([[candidate.name, candidate.fingerprint] for candidate in (first, second)])
        id = hashlib.sha256(b"".join([models.encode(), *first.pictures, *second.pictures])).hexdigest()[:12]
        sets = {0: first.pictures, 1: second.pictures, REAL: real}
        rows = [(id, model, number, png) for model, pngs in sets.items() for number, png in enumerate(pngs)]
        with self._open() as connection:
            earlier = connection.execute("SELECT secret FROM studies WHERE id = ?", [id]).fetchone()
            secret = earlier[0] if earlier else secrets.token_bytes(16)
            count = min(len(first.pictures), len(second.pictures))
            connection.execute("REPLACE INTO studies VALUES (?, ?, ?, ?)", (id, secret, models, count))
            connection.executemany("REPLACE INTO pictures VALUES (?, ?, ?, ?)", rows)
        return id

    def _study(self, id: str | None) -> tuple[str, bytes, int]:
        """Return the id, the secret and the number of pictures of a study, by default the newest."""
        if self.path.exists():
            with self._open() as connection:
                newest = "SELECT id, secret, pictures FROM studies WHERE id = coalesce(?, id) ORDER BY rowid DESC"
                for study, secret, count in connection.execute(newest, [id]).fetchall():
                    return study, secret, count
        raise NotFound("study", NO_STUDY if id is None else f"there is no study {id!r}")

    def pair(self, study: str | None = None) -> Pair:
        """Return a new random pair, by default of the newest study. Nothing is stored."""
        study, secret, count = self._study(study)
        id = secrets.token_hex(16)
        with self._open() as connection:
            of_model = "SELECT png FROM pictures WHERE study = ? AND model = ?"
            left, right = [
                connection.execute(f"{of_model} AND number = ?", (study, *place)).fetchone()[0]
                for place in _laid_out(secret, id, count)
            ]
            real = [png for (png,) in connection.execute(of_model, (study, REAL))]
            return Pair(study, id, left, right, real)

    def cast(self, study: str, pair: str, side: str, voter: str) -> None:
        """Record a vote. A pair counts once, however often its vote is sent."""
        _, secret, count = self._study(study)
        model = _laid_out(secret, pair, count)[SIDES.index(side)][0]
        with self._open() as connection:
            vote = (study, pair, voter, side, model)
            connection.execute("INSERT OR IGNORE INTO votes VALUES (?, ?, ?, ?, ?, datetime('now'))", vote)

    def tallies(self, name: str, fingerprint: str) -> list[Tally]:
        """Count the votes on these very weights, against each model that people have compared them with."""
        if not self.path.exists():
            return []
        with self._open() as connection:
            rows = connection.execute("SELECT models, model, voter FROM votes JOIN studies ON study = id").fetchall()
        by_opponent: dict[tuple[str, ...], list[tuple[bool, str]]] = {}
        for listed, chosen, voter in rows:
            if [name, fingerprint] in (models := json.loads(listed)):
                own = models.index([name, fingerprint])
                by_opponent.setdefault(tuple(models[1 - own]), []).append((chosen == own, voter))
        return [
            Tally(other, len(votes), sum(won for won, _ in votes), len({voter for _, voter in votes}))
            for (other, _), votes in by_opponent.items()
        ]
