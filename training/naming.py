"""Show a drawn model's parts, and name them. They were fixed in training, so they cannot be merged or split."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from PIL import Image

from slotpaint.errors import InputError, NotFound
from slotpaint.library.carrying import drawn_again
from slotpaint.library.file import FILE, LibraryFile
from slotpaint.library.grouping import check_renames
from slotpaint.model import checkpoint
from slotpaint.model.completion import completer
from slotpaint.model.filters import resize
from slotpaint.model.interface import DrawingModel, Movable
from slotpaint.saving import write_whole
from slotpaint.training.recipes.parts.examples import SHOWN, SIDE
from slotpaint.training.recipes.parts.review import PartSummary, dimmed_sheet

MEASURED_ON = 300


def can_name(folder: Path) -> bool:
    """Return whether a model draws pictures of parts. A model of objects has its own words for what it draws."""
    stored = checkpoint.read_checkpoint(folder)
    return stored.is_drawn and not stored.can(Movable)


class Naming:
    """The concepts of the drawn model in a folder, as a `Review` has the parts of a parts model."""

    can_undo = False
    lost_heads = False

    def __init__(self, folder: Path, rebuilt: Path) -> None:
        """`rebuilt` is where the model has any library that is listed instead of its own."""
        self._folder = folder
        self._libraries = {home: LibraryFile.load(home) for home in (folder, rebuilt) if (home / FILE).exists()}
        self._listed = self._libraries.get(rebuilt) or LibraryFile.load(folder)
        self.fewest = self.most = len(self._listed.concepts)
        self.renamed: dict[str, str] = {}

    def _masks(self, name: str, pictures: int) -> torch.Tensor:
        """Return where a concept shows in the library's first pictures, (pictures, side, side)."""
        if name not in self._listed.concepts:
            raise NotFound("part", f"there is no {name!r}; this model has {', '.join(self._listed.concepts)}")
        owners = self._listed.owners[:pictures]
        masks = torch.zeros_like(owners, dtype=torch.bool)
        for entry in self._listed.entries:
            if entry.concept == name and entry.picture < pictures:
                masks[entry.picture] |= owners[entry.picture] == entry.slot
        return masks

    @property
    def parts(self) -> list[PartSummary]:
        areas = {name: float(self._masks(name, MEASURED_ON).float().mean()) for name in self._listed.concepts}
        return [PartSummary(name, area, False) for name, area in areas.items()]

    def sheet(self, name: str, model: DrawingModel) -> Image.Image:
        """Return a dozen of the library's pictures in which all but one part is dimmed."""
        masks = [resize(mask.float().numpy(), (SIDE, SIDE)) for mask in self._masks(name, SHOWN)]
        return dimmed_sheet((drawn_again(self._listed, n, model, SIDE).numpy(), mask) for n, mask in enumerate(masks))

    def rename(self, name: str, new: str) -> None:
        """Name a concept in the model's libraries and its completer. Ids and kept slots stay as they are."""
        self._masks(name, 0)
        if new == name:
            return
        if any(new in library.concepts for library in self._libraries.values()):
            raise InputError("name", f"another part is called {new!r}; choose another name")
        try:
            names = dict(check_renames({name: new}, [name]))
        except InputError as error:
            raise InputError("name", error.cause) from error
        stored = checkpoint.read_checkpoint(self._folder)
        first = next((old for old, now in stored.names.items() if now == name), name)
        with TemporaryDirectory() as scratch:
            drafts = {home: Path(scratch, str(number)) for number, home in enumerate(self._libraries)}
            for home, library in self._libraries.items():
                drafts[home].mkdir()
                library.renamed(names).save(drafts[home])
            if (self._folder / completer.FILE).exists():
                fitted = completer.load_completer(self._folder, stored.fingerprint)
                groups = [names.get(group, group) for group in fitted.settings.groups]
                fitted.settings = replace(fitted.settings, groups=groups)
                fitted.save(drafts[self._folder])
            checkpoint.write_settings(drafts[self._folder], replace(stored, names=stored.names | {first: new}))
            write_whole({home / file.name: file.read_bytes() for home in drafts for file in drafts[home].iterdir()})
        self.renamed = names
