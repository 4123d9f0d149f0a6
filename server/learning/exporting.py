"""Write a model as one file. It has the pictures that the library lists, and nothing of any other."""

import json
import re
import shlex
import tempfile
import zipfile
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import IO

from slotpaint import verdict
from slotpaint.editing.catalogue import Catalogue
from slotpaint.folders import CARD
from slotpaint.identity import model_id
from slotpaint.model.checkpoint import WEIGHTS, read_checkpoint, write_settings
from slotpaint.model.completion import completer
from slotpaint.server.learning.pictures import ModelPictures
from slotpaint.server.learning.sharing import MANIFEST, VERSION
from slotpaint.training.recipes.parts import history
from slotpaint.training.recipes.parts.examples import save_without_examples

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
        archive.writestr(MANIFEST, json.dumps({"version": VERSION, "name": folder.name, "id": model_id(folder)}))
        homes = {
            draft: sorted(draft.rglob("*")),
            library.folder: list(chain.from_iterable(map(library.files, library.listed))),
        }
        homes[folder] = homes.get(folder, []) + [folder / name for name in AS_THEY_ARE]
        for home, files in homes.items():
            for file in filter(Path.is_file, dict.fromkeys(files)):
                archive.write(file, file.relative_to(home).as_posix())
