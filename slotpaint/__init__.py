"""Compositional image editing with slot models.

    studio = slotpaint.load("avatars")
    edit = studio.replace("me.png", "hair", slotpaint.FromConcept("hair"))
    edit.save("new-hair.png")

Names load on first use, so that `slotpaint.model` and the trainer need neither FastAPI nor FAISS.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from slotpaint import events
from slotpaint.errors import Cancelled, InputError, NotFound, TooLarge, Unavailable

if TYPE_CHECKING:
    from slotpaint.editing.adjustments import Stroke
    from slotpaint.editing.arrays import SlotArrays
    from slotpaint.editing.references import (
        Adjusted,
        Fill,
        FromConcept,
        FromLibrary,
        FromPicture,
        Placed,
        Reference,
        Selector,
        Slot,
    )
    from slotpaint.editing.results import Concept, Person, Result
    from slotpaint.editing.studio import Studio
    from slotpaint.evaluation.figures import figure
    from slotpaint.evaluation.run import evaluate
    from slotpaint.imaging.inputs import Framed
    from slotpaint.imaging.sheets import grid
    from slotpaint.library.concepts import Tile
    from slotpaint.server.notebook import Editor, edit
    from slotpaint.training.completer import fit_completer
    from slotpaint.training.job import TrainingJob, train
    from slotpaint.training.rebuilding import rebuild_library
    from slotpaint.training.recipes.paper.importing import import_checkpoint
    from slotpaint.training.spec import TrainingSpec

__all__ = [
    "Adjusted",
    "Cancelled",
    "Concept",
    "Editor",
    "Fill",
    "Framed",
    "FromConcept",
    "FromLibrary",
    "FromPicture",
    "InputError",
    "NotFound",
    "Person",
    "Placed",
    "Reference",
    "Result",
    "Selector",
    "Slot",
    "SlotArrays",
    "Stroke",
    "Studio",
    "Tile",
    "TooLarge",
    "TrainingJob",
    "TrainingSpec",
    "Unavailable",
    "edit",
    "evaluate",
    "events",
    "figure",
    "fit_completer",
    "grid",
    "import_checkpoint",
    "load",
    "rebuild_library",
    "train",
]

_HOMES = {
    "imaging.inputs": ("Framed",),
    "imaging.sheets": ("grid",),
    "server.notebook": ("Editor", "edit"),
    "editing.arrays": ("SlotArrays",),
    "library.concepts": ("Tile",),
    "editing.adjustments": ("Stroke",),
    "editing.references": (
        "Adjusted",
        "Fill",
        "FromConcept",
        "FromLibrary",
        "FromPicture",
        "Placed",
        "Reference",
        "Selector",
        "Slot",
    ),
    "editing.results": ("Concept", "Person", "Result"),
    "editing.studio": ("Studio",),
    "evaluation.figures": ("figure",),
    "evaluation.run": ("evaluate",),
    "training.completer": ("fit_completer",),
    "training.recipes.paper.importing": ("import_checkpoint",),
    "training.rebuilding": ("rebuild_library",),
    "training.job": ("TrainingJob", "train"),
    "training.spec": ("TrainingSpec",),
}


def load(model: str = "avatars", *, data_dir: str | os.PathLike[str] | None = None, device: str = "auto") -> "Studio":
    """Load a shipped model, or one of yours from the data folder."""
    from slotpaint.editing.catalogue import Catalogue
    from slotpaint.folders import data_folder

    return Catalogue(data_folder(data_dir), device).studio(model)


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"slotpaint.{module}"), name)
        raise AttributeError(f"module 'slotpaint' has no attribute {name!r}")
