"""Where models and users' work live."""

import os
from collections.abc import Collection
from pathlib import Path

from platformdirs import user_data_path

from slotpaint import checkpoints
from slotpaint.errors import NotFound

DEFAULT_MODEL = "avatars"
PHOTO_MODEL = "portraits"
# Users could give a model of theirs any other name, including those of models that were shipped later.
FIRST_SHIPPED = frozenset({"avatars", "scenes", "shapes", "stacks", "digits"})
SHIPPED = Path(checkpoints.__file__).parent
CARD = "README.md"
SAMPLES = "samples"


def data_folder(chosen: str | os.PathLike[str] | None = None) -> Path:
    return Path(chosen).expanduser() if chosen else user_data_path("slotpaint", appauthor=False)


def models_in(parent: Path) -> dict[str, Path]:
    """Hidden folders are models that are still being written."""
    found = (path.parent for path in sorted(parent.glob("*/settings.json")))
    return {folder.name: folder for folder in found if not folder.name.startswith(".")}


def shipped_name(name: str, theirs: Collection[str]) -> str:
    """What a shipped model is listed as. A user's model keeps a name that it had before that one was shipped."""
    while name in theirs and name not in FIRST_SHIPPED:
        name = f"shipped-{name}"
    return name


def model_folders(data_dir: Path) -> dict[str, Path]:
    """The shipped models, then the user's."""
    theirs = models_in(data_dir / "models")
    shipped = {shipped_name(name, theirs): path for name, path in models_in(SHIPPED).items()}
    return shipped | {name: path for name, path in theirs.items() if name not in shipped}


def photo_model(data_dir: Path) -> str | None:
    """The name of the shipped model for photographs."""
    return next((name for name, path in model_folders(data_dir).items() if path == SHIPPED / PHOTO_MODEL), None)


def stored_name(folder: Path) -> str:
    """What a model's saved work is filed under. It does not change with the listing, and no two models share it."""
    return f"shipped/{folder.name}" if folder.parent == SHIPPED and folder.name not in FIRST_SHIPPED else folder.name


def model_folder(data_dir: Path, name: str) -> Path:
    if name not in (folders := model_folders(data_dir)):
        raise NotFound("model", f"there is no model {name!r}; choose from {', '.join(folders)}")
    return folders[name]
