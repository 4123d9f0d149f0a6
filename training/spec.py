"""What a user asks of a training job."""

import json
import math
import os
import shlex
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, fields
from pathlib import Path
from typing import Any, TypeVar

from slotpaint.errors import InputError
from slotpaint.training.data.sources import FEWEST_PICTURES
from slotpaint.training.find_source import shown_source
from slotpaint.validation import checked

DEFAULT_PRESET = "compact"
Changed = TypeVar("Changed")


@dataclass(frozen=True)
class TrainingSpec:
    """What to train, and for how long. The same specification resumes a run that was stopped."""

    source: str | os.PathLike[str]
    """A folder of pictures, an HDF5 file or the name of a built-in data set."""
    _: KW_ONLY
    name: str | None = None
    """The model's name. By default it is the source's."""
    minutes: float = 15
    """The total time, counting earlier runs."""
    preset: str = DEFAULT_PRESET
    slots: int | None = None
    masks: str | os.PathLike[str] | bool = True
    """A folder of label images, or whether to use a built-in data set's own."""
    pictures: int | None = None
    """How many pictures to read before the minutes start. By default it is as many as the time allows."""
    settings: Mapping[str, bool | int | float | str] | None = None
    """Changes to the preset's settings."""
    threads: int | None = None
    data_dir: str | os.PathLike[str] | None = None
    device: str = "auto"

    def __post_init__(self) -> None:
        check_minutes(self.minutes)
        if self.pictures is not None and self.pictures < FEWEST_PICTURES:
            raise InputError("pictures", f"training needs at least {FEWEST_PICTURES}")
        if self.threads is not None and self.threads < 1:
            raise InputError("threads", "must be at least 1")

    @property
    def changes(self) -> dict[str, Any]:
        """All the user's changes to the preset's settings, including `slots`."""
        return dict(self.settings or {}) | ({} if self.slots is None else {"slots": self.slots})

    @property
    def mask_folder(self) -> Path | None:
        return None if isinstance(self.masks, bool) else Path(self.masks).expanduser().resolve()

    def command(self) -> str:
        """Return the equivalent command, for the model card. A card may be shared, so it has no whole paths."""
        words: list[object] = ["slotpaint", "train", shown_source(self.source)]
        flags = {
            "name": self.name,
            "minutes": f"{self.minutes:g}",
            "preset": None if self.preset == DEFAULT_PRESET else self.preset,
            "slots": self.slots,
            "masks": self.mask_folder and f"./{self.mask_folder.name}",
            "no-masks": self.masks is False or None,
            "pictures": self.pictures,
            "threads": self.threads,
        }
        for flag, value in flags.items():
            words += [] if value is None else [f"--{flag}"] if value is True else [f"--{flag}", value]
        for key, setting in (self.settings or {}).items():
            words += ["--set", f"{key}={json.dumps(setting)}"]
        return shlex.join(map(str, words))


def check_minutes(minutes: float) -> None:
    if not 0 < minutes < math.inf:
        raise InputError("minutes", "must be a number above 0")


def with_changes(kind: type[Changed], usual: Mapping[str, Any], changes: Mapping[str, Any], *others: type) -> Changed:
    """Make settings of a `kind` from a preset's values and a user's changes. Some of both may be for `others`."""

    def names(settings: Any) -> set[str]:
        return {field.name for field in fields(settings)} - {"family"}

    own = names(kind)
    known = own.union(*map(names, others))
    if unknown := set(changes) - known:
        raise InputError("settings", f"this preset has no {min(unknown)!r}; it has {', '.join(sorted(known))}")
    return checked(kind, **{name: value for name, value in {**usual, **changes}.items() if name in own})
