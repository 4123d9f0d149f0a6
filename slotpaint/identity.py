"""A model's id, which neither a rename nor retraining changes, and which another model of the same name does not share.

It is in the model's folder, under the model's name. So a copy of that folder is another model.
"""

import hashlib
import json
import re
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from slotpaint.errors import InputError
from slotpaint.folders import SHIPPED
from slotpaint.saving import whole_folder
from slotpaint.stored import stored_json, write_json

VERSION = 1
FILE = "identity.json"
ID_LENGTH = 16
OWN_ID = re.compile(rf"[0-9a-f]{{{ID_LENGTH}}}")


def _ids(folder: Path) -> dict[str, str]:
    with suppress(InputError), stored_json("model", folder / FILE, VERSION) as stored:
        return {name: str(id) for name, id in stored["ids"].items()}
    return {}


def write_ids(folder: Path, ids: Mapping[str, str]) -> None:
    write_json(folder / FILE, VERSION, {"ids": ids})


def shipped_id(name: str) -> str:
    return f"shipped-{name}"


def new_id() -> str:
    return secrets.token_hex(ID_LENGTH // 2)


def _derived_id(folder: Path) -> str:
    """Return an id for a model that has none stored. It depends on nothing that moving the data folder changes."""
    marks = [folder.name, *_ids(folder).values()]
    with suppress(OSError, ValueError, LookupError, TypeError):
        marks.append(json.loads((folder / "settings.json").read_bytes())["fingerprint"])
    taken = {_ids(other).get(other.name) for other in folder.parent.glob("[!.]*/")}
    ids = (hashlib.sha256(ascii([*marks, number]).encode()).hexdigest()[:ID_LENGTH] for number in count())
    return next(id for id in ids if id not in taken)


def model_id(folder: Path) -> str:
    """Return the id of the model in a folder. Nothing is written."""
    if folder.parent == SHIPPED:
        return shipped_id(folder.name)
    return _ids(folder).get(folder.name) or _derived_id(folder)


def other_names(folder: Path) -> list[str]:
    """Return the names that a rename which was killed has left with a model's id."""
    ids = _ids(folder)
    others = [name for name, id in ids.items() if name != folder.name and id == ids.get(folder.name)]
    return [name for name in others if name and name == Path(name).name and not name.startswith(".")]


def settle_id(folder: Path, unused: str) -> None:
    """Take a model's id from a name that it does not have."""
    with suppress(OSError):
        write_ids(folder, {name: id for name, id in _ids(folder).items() if name != unused})


@contextmanager
def keeping_id(folder: Path, renamed: Path) -> Iterator[None]:
    """Let a model have its id under both names while the block renames its folder."""
    write_ids(folder, _ids(folder) | dict.fromkeys([folder.name, renamed.name], model_id(folder)))
    try:
        yield
    except Exception:
        settle_id(folder, renamed.name)
        raise
    settle_id(renamed, folder.name)


@contextmanager
def whole_model(folder: Path) -> Iterator[Path]:
    """Do as `whole_folder` does, for a model. One that is trained further stays the same model."""
    with whole_folder(folder) as draft:
        yield draft
        write_ids(draft, {folder.name: model_id(folder) if folder.exists() else new_id()})
