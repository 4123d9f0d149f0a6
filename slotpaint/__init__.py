"""Compositional image editing with slot models.

    studio = slotpaint.load("avatars")
    edit = studio.replace("me.png", "hair", slotpaint.FromConcept("hair"))
    edit.save("new-hair.png")

Names load on first use, so that `slotpaint.model` and the trainer need neither FastAPI nor FAISS.
"""

import ast
import inspect
import os
import sys
from importlib import import_module
from typing import TYPE_CHECKING

from slotpaint import events as events

if TYPE_CHECKING:
    from slotpaint.editing.adjustments import Stroke as Stroke
    from slotpaint.editing.arrays import SlotArrays as SlotArrays
    from slotpaint.editing.references import Adjusted as Adjusted
    from slotpaint.editing.references import Fill as Fill
    from slotpaint.editing.references import FromConcept as FromConcept
    from slotpaint.editing.references import FromLibrary as FromLibrary
    from slotpaint.editing.references import FromPicture as FromPicture
    from slotpaint.editing.references import Placed as Placed
    from slotpaint.editing.references import Reference as Reference
    from slotpaint.editing.references import Selector as Selector
    from slotpaint.editing.references import Slot as Slot
    from slotpaint.editing.results import Concept as Concept
    from slotpaint.editing.results import Person as Person
    from slotpaint.editing.results import Result as Result
    from slotpaint.editing.studio import Studio as Studio
    from slotpaint.errors import Cancelled as Cancelled
    from slotpaint.errors import InputError as InputError
    from slotpaint.errors import NotFound as NotFound
    from slotpaint.errors import TooLarge as TooLarge
    from slotpaint.errors import Unavailable as Unavailable
    from slotpaint.evaluation.figures import figure as figure
    from slotpaint.evaluation.run import evaluate as evaluate
    from slotpaint.imaging.inputs import Framed as Framed
    from slotpaint.imaging.sheets import grid as grid
    from slotpaint.library.concepts import Tile as Tile
    from slotpaint.server.notebook import Editor as Editor
    from slotpaint.server.notebook import edit as edit
    from slotpaint.training.completer import fit_completer as fit_completer
    from slotpaint.training.job import TrainingJob as TrainingJob
    from slotpaint.training.job import train as train
    from slotpaint.training.rebuilding import rebuild_library as rebuild_library
    from slotpaint.training.recipes.paper.importing import import_checkpoint as import_checkpoint
    from slotpaint.training.spec import TrainingSpec as TrainingSpec
else:
    # The imports above are the one list of public names, for type checkers and for `__getattr__`.
    _HOMES = {
        name.asname: statement.module
        for statement in ast.walk(ast.parse(inspect.getsource(sys.modules[__name__])))
        if isinstance(statement, ast.ImportFrom)
        for name in statement.names
        if name.asname
    }
    __all__ = sorted([*_HOMES, "load"])

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'slotpaint' has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)


def load(model: str = "avatars", *, data_dir: str | os.PathLike[str] | None = None, device: str = "auto") -> "Studio":
    """Load a shipped model, or one of yours from the data folder."""
    from slotpaint.editing.catalogue import Catalogue
    from slotpaint.folders import data_folder

    return Catalogue(data_folder(data_dir), device).studio(model)
