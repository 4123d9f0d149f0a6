"""Where models and users' work live."""

import os
from pathlib import Path

from platformdirs import user_data_path

from slotpaint import checkpoints
from slotpaint.errors import NotFound

DEFAULT_MODEL = "avatars"
SHIPPED = Path(checkpoints.__file__).parent
CARD, SAMPLES = "README.md", "samples"


def data_folder(chosen: str | os.PathLike[str] | None = None) -> Path:
    return Path(chosen).expanduser() if chosen else user_data_path("slotpaint", appauthor=False)


def models_in(parent: Path) -> dict[str, Path]:
    """Hidden folders are models that are still being written."""
    found = (path.parent for path in sorted(parent.glob("*/settings.json")))
    return {folder.name: folder for folder in found if not folder.name.startswith(".")}


def model_folders(data_dir: Path) -> dict[str, Path]:
    """The shipped models, then the user's."""
    shipped = models_in(SHIPPED)
    return shipped | {name: path for name, path in models_in(data_dir / "models").items() if name not in shipped}


def model_folder(data_dir: Path, name: str) -> Path:
    if name not in (folders := model_folders(data_dir)):
        raise NotFound("model", f"there is no model {name!r}; choose from {', '.join(folders)}")
    return folders[name]
