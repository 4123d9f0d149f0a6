"""Where models and users' work live."""

import os
import unicodedata
from collections.abc import Collection
from pathlib import Path

from platformdirs import user_data_path

from slotpaint import checkpoints
from slotpaint.errors import NotFound
from slotpaint.saving import recover_folders

DEFAULT_MODEL = "avatars"
PHOTOS, PORTRAITS = "photos", "portraits"
# Users could give a model of theirs any other name, including those of models that were shipped later.
FIRST_SHIPPED = frozenset({"avatars", "scenes", "shapes", "stacks", "digits"})
SHIPPED = Path(checkpoints.__file__).parent
CARD = "README.md"
SAMPLES = "samples"


def plain_name(name: str) -> str:
    """Return a name without what a reader would not tell apart: its case, its spacing and its encoding."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


def data_folder(chosen: str | os.PathLike[str] | None = None) -> Path:
    """Return the chosen data folder, or else the platform's usual one."""
    return Path(chosen).expanduser() if chosen else user_data_path("slotpaint", appauthor=False)


def models_in(parent: Path) -> dict[str, Path]:
    """Return the model folders in `parent` by name. Hidden ones are still being written, and are left out."""
    recover_folders(parent)
    folders = (path.parent for path in sorted(parent.glob("*/settings.json")))
    return {folder.name: folder for folder in folders if not folder.name.startswith(".")}


def samples_in(folder: Path) -> list[Path]:
    """Return the files of a model's sample pictures."""
    return sorted(path for path in (folder / SAMPLES).glob("*") if path.suffix in (".png", ".webp") and path.is_file())


def shipped_name(name: str, user_models: Collection[str]) -> str:
    """Return the name to list a shipped model under. A user's model keeps a name that it had first."""
    while name in user_models and name not in FIRST_SHIPPED:
        name = f"shipped-{name}"
    return name


def model_folders(data_dir: Path) -> dict[str, Path]:
    """Return every model's folder by name: the shipped models, then the user's."""
    user_models = models_in(data_dir / "models")
    shipped = {shipped_name(name, user_models): path for name, path in models_in(SHIPPED).items()}
    return shipped | {name: path for name, path in user_models.items() if name not in shipped}


def listed_name(data_dir: Path, shipped: str) -> str:
    """Return the name that a shipped model is listed under."""
    return shipped_name(shipped, models_in(data_dir / "models"))


def stored_name(folder: Path) -> str:
    """Return the unique name that a model's saved work is filed under. It stays when the listed name changes."""
    return f"shipped/{folder.name}" if folder.parent == SHIPPED and folder.name not in FIRST_SHIPPED else folder.name


def find_model(data_dir: Path, name: str) -> tuple[str, Path]:
    """Return a model's listed name and its folder. The case of `name` matters only where two differ by nothing else."""
    folders = model_folders(data_dir)
    alike = [name] if name in folders else [listed for listed in folders if plain_name(listed) == plain_name(name)]
    if len(alike) != 1:
        raise NotFound("model", f"there is no model {name!r}; choose from {', '.join(folders)}")
    return alike[0], folders[alike[0]]


def model_folder(data_dir: Path, name: str) -> Path:
    return find_model(data_dir, name)[1]
