"""A model as one file: a zip of its folder, with a manifest and only the pictures that its library lists.

An imported file is trusted with nothing. It may hold only data, which is read with no pickles, under plain names in a
folder of its own. It may name no network but those that Slotpaint pins, and no address or file outside that folder.
"""

import json
import os
import re
import shlex
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np
import torch
from filelock import FileLock
from safetensors import safe_open

from slotpaint import identity, verdict
from slotpaint.editing.catalogue import Catalogue
from slotpaint.errors import InputError, Unavailable
from slotpaint.folders import CARD
from slotpaint.model.checkpoint import SETTINGS, WEIGHTS, read_checkpoint, write_settings
from slotpaint.model.completion import completer
from slotpaint.model.pretrained.downloads import DETR, DINOV2, SAM2, Pretrained
from slotpaint.server.learning import archives
from slotpaint.server.learning.limits import check_room, check_unpacking
from slotpaint.server.learning.pictures import ModelPictures
from slotpaint.server.learning.receiving import Received
from slotpaint.stored import reporting_damage, versioned
from slotpaint.training.recipes.parts import history
from slotpaint.training.recipes.parts.examples import save_without_examples

VERSION = 1
MANIFEST = "slotpaint-model.json"
SUFFIX = ".slotpaint"
IMPORTED = ".imported"
LOCK = "lock"
PLAIN = r"(?!(?i:con|prn|aux|nul|com\d|lpt\d)\b)\w[\w-]{0,99}"
DATA_FILE = re.compile(rf"({PLAIN}/){{0,3}}{PLAIN}\.(json|md|safetensors|npz|png|jpg|webp)", re.ASCII)
# The fields of a library's index that become part of a path.
PATH_FIELDS = ("name", "key", "keys", "checksum")
TEXT_BYTES = 64 * 2**20
ARRAY_BYTES = 2**30
LARGEST_SETTING = 2**14
MOST_LAYERS = 64
AS_THEY_ARE = (WEIGHTS, completer.FILE, verdict.FILE, history.FILE)
QUOTED = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
# How descriptions and cards name where a model came from, and what an exported one says instead.
SOURCES = {
    rf"in the (?:folder|file) {QUOTED}": "that it learned from",
    rf"has those of {QUOTED}": "has those of its owner's pictures",
    r"(?s)Converted from `.*?`, a checkpoint": "Converted from a checkpoint",
}
COMMAND = re.compile(r"(?ms)^slotpaint train .*?(?=\n```)")


def _plain_command(command: re.Match[str]) -> str:
    """A model's first name is usually its folder's."""
    try:
        words = shlex.split(command[0])
    except ValueError:
        return "slotpaint train FOLDER"
    pairs = zip(["", *words], words, strict=False)
    return shlex.join("NAME" if flag == "--name" else "FOLDER" if word[:2] == "./" else word for flag, word in pairs)


def _without_source(text: str) -> str:
    for pattern, instead in SOURCES.items():
        text = re.sub(pattern, instead, text)
    return COMMAND.sub(_plain_command, text)


def _write_anew(pictures: ModelPictures, folder: Path, draft: Path) -> None:
    """Write in `draft` those of a model's files that could tell of other pictures."""
    pictures.library.follow(folder)
    pictures.library.save_index(set(pictures.library.listed), draft)
    pictures.write_samples(draft, pictures.library.listed)
    save_without_examples(folder, draft)
    checkpoint = read_checkpoint(folder)
    write_settings(draft, replace(checkpoint, description=_without_source(checkpoint.description)))
    with suppress(FileNotFoundError):
        (draft / CARD).write_text(_without_source((folder / CARD).read_text("utf-8", "replace")), "utf-8")


def export_model(catalogue: Catalogue, folder: Path, target: IO[bytes]) -> None:
    """Write a model's file. A job may be filling its library meanwhile."""
    pictures = ModelPictures(catalogue, folder)
    library = pictures.library
    with zipfile.ZipFile(target, "w", strict_timestamps=False) as archive, tempfile.TemporaryDirectory() as scratch:
        _write_anew(pictures, folder, draft := Path(scratch))
        archive.writestr(
            MANIFEST, json.dumps({"version": VERSION, "name": folder.name, "id": identity.model_id(folder)})
        )
        homes = {
            draft: sorted(draft.rglob("*")),
            library.folder: list(chain.from_iterable(map(library.files, library.listed))),
        }
        homes[folder] = homes.get(folder, []) + [folder / name for name in AS_THEY_ARE]
        for home, files in homes.items():
            for file in filter(Path.is_file, dict.fromkeys(files)):
                archive.write(file, file.relative_to(home).as_posix())


def _unpack(archive: zipfile.ZipFile, folder: Path) -> None:
    members = archives.files_of(archive)
    size = sum(member.file_size for member in members)
    check_unpacking("file", len(members), size)
    check_room("file", folder, size)
    for member in members:
        if not DATA_FILE.fullmatch(member.filename):
            raise InputError("file", f"it holds {member.filename!r}, which is no part of a model")
        if member.filename.endswith((".json", ".md")) and member.file_size > TEXT_BYTES:
            raise InputError("file", f"its {member.filename} is far too long")
    for member in members:
        (path := folder / member.filename).parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            archives.unpack(archive, member, file)


def _check_sizes(settings: dict[str, Any]) -> None:
    """Refuse numbers and lists that would take very long to build a network from."""
    for name, value in settings.items():
        most = MOST_LAYERS if name.endswith("depth") else LARGEST_SETTING
        for size in [len(value), *value] if isinstance(value, list | tuple) else [value]:
            if isinstance(size, int) and size > most:
                raise InputError("file", f"its setting {name} is above {most:,}")


def _check_completer(path: Path) -> None:
    if path.exists():
        with reporting_damage("file", path), safe_open(path, "pt") as stored:
            _check_sizes(json.loads(stored.metadata()["settings"]))


def _check_network(folder: Path) -> None:
    """Refuse settings that would download an unknown network, or build one that is larger than its weights."""
    checkpoint = read_checkpoint(folder)
    _check_sizes(asdict(checkpoint.settings))
    with reporting_damage("file", folder / WEIGHTS), safe_open(folder / WEIGHTS, "pt") as weights:
        with torch.device("meta"):
            model = checkpoint.family.model(checkpoint.settings)
        stored = {name: weights.get_slice(name).get_shape() for name in weights.keys()}  # noqa: SIM118
        if any(stored.get(name) != list(tensor.shape) for name, tensor in model.state_dict().items()):
            raise ValueError(f"it does not have the sizes in {SETTINGS}")
    needed = getattr(model, "pretrained", ())
    for network in [needed] if isinstance(needed, Pretrained) else needed:
        if network not in (DETR, DINOV2, SAM2):
            raise InputError("file", f"it asks for the network {network.repository!r}, which Slotpaint does not pin")


def _check_pointers(fields: dict[str, Any]) -> dict[str, Any]:
    """Refuse an object of a library's index that points outside the model's folder."""
    if fields.get("address") is not None:
        raise InputError("file", "its library would download pictures, and an imported one must bring its own")
    for field in PATH_FIELDS:
        for name in value if isinstance(value := fields.get(field), list) else [value]:
            if re.search(r"[/:\\]|\.\.", str(name)):
                raise InputError("file", f"its library names a file outside its folder, {name!r}")
    return fields


def _check_arrays(path: Path) -> None:
    """Check a file of arrays, which is a zip itself, before NumPy reads it into memory."""
    with reporting_damage("file", path), path.open("rb") as file:
        arrays = archives.open_zip(file, "file", path.name)
        members = arrays.infolist()
        if sum(member.file_size for member in members) > ARRAY_BYTES:
            raise InputError("file", f"its {path.name} unpacks to far more than a library does")
        if any(member.compress_type not in archives.METHODS for member in members):
            raise ValueError("it is not packed as NumPy packs")
        file.seek(0)
        with np.load(file, allow_pickle=False) as stored:
            if "index" in stored:
                json.loads(stored["index"].tobytes(), object_hook=_check_pointers)


def remove_abandoned_imports(data_dir: Path) -> None:
    """Delete what imports that were killed had unpacked. One that is under way holds its lock."""
    for folder in list(data_dir.glob(f"models/.*.partial/{IMPORTED}")):
        with suppress(OSError):
            with FileLock(folder.with_name(LOCK), timeout=0):
                shutil.rmtree(folder)
            shutil.rmtree(folder.parent)


@contextmanager
def unpacked_model(received: Received, catalogue: Catalogue) -> Iterator[tuple[Path, str, str | None]]:
    """Unpack and check a model's file in a hidden folder of `models`. Yield that folder, and its name and id."""
    archive = archives.open_zip(received.file, "file", received.name)
    if MANIFEST not in archive.namelist():
        raise InputError("file", f"{received.name!r} is not a model that Slotpaint exported: it has no {MANIFEST}")
    remove_abandoned_imports(catalogue.data_dir)
    (models := catalogue.data_dir / "models").mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(".partial", ".", models) as scratch, FileLock(Path(scratch, LOCK)):
        (folder := Path(scratch, IMPORTED)).mkdir()
        try:
            _unpack(archive, folder)
            with reporting_damage("file", manifest := folder / MANIFEST):
                stored = versioned("file", manifest, manifest.read_bytes(), VERSION)
                name, id = str(stored["name"]), str(stored.get("id"))
            manifest.unlink()
            _check_network(folder)
            _check_completer(folder / completer.FILE)
            for path in folder.rglob("*.npz"):
                _check_arrays(path)
            with reporting_damage("file", folder / SETTINGS):
                verdict.read_verdict(folder)
                catalogue.check(folder)
        except Unavailable:
            raise
        except InputError as error:
            cause = error.cause if error.field in ("file", "model") else str(error)
            raise type(error)("file", cause.replace(f"{folder}{os.sep}", "").replace(str(folder), "it")) from error
        yield folder, name, id if identity.OWN_ID.fullmatch(id) else None
