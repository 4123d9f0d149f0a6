"""One run of the photo family: label a folder, and fit the three networks in turn."""

import time
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import nn

from slotpaint.errors import InputError
from slotpaint.events import skip
from slotpaint.imaging.files import pictures_in, read_file, training_pictures_in
from slotpaint.imaging.pictures import on_white
from slotpaint.model.families.portraits.network import PortraitModel
from slotpaint.model.families.portraits.settings import PortraitSettings
from slotpaint.model.portraits import Pixels
from slotpaint.model.pretrained.dinov2 import Backbone
from slotpaint.saving import whole_folder
from slotpaint.training.data.sources import FEWEST_PICTURES
from slotpaint.training.losses import Losses
from slotpaint.training.recipes.portraits.clusters import fit_projection, fit_queries
from slotpaint.training.recipes.portraits.composition import Cases, PaintingPool, layout_losses, painter_losses
from slotpaint.training.recipes.portraits.discovery import discover
from slotpaint.training.recipes.portraits.fitting import BATCH, Fitting, collate
from slotpaint.training.recipes.portraits.labels import Labelled, load_labels, mean_shape, reduced, save_labels
from slotpaint.training.recipes.portraits.plan import PortraitPlan
from slotpaint.training.recipes.portraits.reader import Views, make_views, reader_losses
from slotpaint.training.recipes.portraits.views import Collection

LABELS = "labels"
# Each step's share of the run's minutes. The rest is for labelling and for the library.
SHARES = {"views": 0.18, "reader": 0.27, "layout": 0.15, "painter": 0.15}
# Unless the user gives a number, this many pictures are labelled for each minute.
PICTURES_A_MINUTE = 10
MOST_PICTURES = 400


def _picture(file: Path) -> Pixels | None:
    try:
        return reduced(np.array(on_white(read_file(file))))
    except InputError as error:
        skip(error.field, error.cause)
        return None


def _label_file(folder: Path, source: Path, file: Path) -> Path:
    return folder / file.relative_to(source).with_suffix(".npz")


def read_labelled(source: Path, labels: Path, settings: PortraitSettings) -> dict[Path, Labelled]:
    """Load the pictures that have a file of labels, and refuse if too few of them are whole."""
    by_file = {}
    for file in pictures_in(source):
        if (stored := _label_file(labels, source, file)).exists() and (picture := _picture(file)) is not None:
            by_file[file] = labelled = load_labels(stored, picture)
            if labelled.masks.shape[2] != settings.slots or len(labelled.landmarks) not in (0, settings.landmarks):
                raise InputError(str(stored), f"it must have {settings.slots} masks and {settings.landmarks} landmarks")
    if (whole := sum(labelled.whole for labelled in by_file.values())) < FEWEST_PICTURES:
        cause = f"{labels} has whole .npz labels for {whole} pictures, and at least {FEWEST_PICTURES} are needed"
        raise InputError("masks", cause)
    return by_file


class PortraitRun:
    """Trains a photo model. Every step is saved in `folder`, and one that is done costs nothing the next time."""

    def __init__(self, folder: Path, plan: PortraitPlan, minutes: float, backbone: Backbone) -> None:
        self.folder = folder
        self.plan = plan
        self.minutes = minutes
        self.backbone = backbone
        torch.manual_seed(0)
        self.model = PortraitModel(plan.settings).to(backbone.device).eval()

    @cached_property
    def labelled(self) -> dict[Path, Labelled]:
        labels = self.plan.teacher or self.folder / LABELS
        if not labels.exists():
            self._discover(labels)
        return read_labelled(self.plan.source, labels, self.plan.settings)

    def _discover(self, labels: Path) -> None:
        source = self.plan.source
        files = training_pictures_in(source)
        count = self.plan.pictures or min(max(round(PICTURES_A_MINUTE * self.minutes), FEWEST_PICTURES), MOST_PICTURES)
        pictures: dict[Path, Pixels] = {}
        for row in np.random.default_rng(0).permutation(len(files)):
            if len(pictures) < count and (picture := _picture(files[row])) is not None:
                pictures[files[row]] = picture
        if len(pictures) < FEWEST_PICTURES:
            raise InputError(
                "source", f"{source} has {len(pictures)} readable pictures, and at least {FEWEST_PICTURES} are needed"
            )
        discovered = discover(self.backbone, list(pictures.values()), self.plan.settings)
        with whole_folder(labels) as partial:
            for file, labelled in zip(pictures, discovered, strict=True):
                save_labels(_label_file(partial, source, file), labelled.masks, labelled.landmarks)

    @cached_property
    def collection(self) -> Collection:
        pictures = list(self.labelled.values())
        return Collection(pictures, mean_shape([picture.landmarks for picture in pictures if picture.whole]))

    @cached_property
    def views(self) -> list[Views]:
        return make_views(
            self.collection, self.backbone, self.plan.settings, 60 * self.minutes * SHARES["views"], _seed()
        )

    @cached_property
    def cases(self) -> Cases:
        return Cases(self.collection, _seed())

    def _fit(self, name: str, network: nn.Module, begin: Callable[[bool], Callable[[], Losses]]) -> str:
        """Train or resume one network, and describe the work.

        `begin` is told whether the network is new, and returns the function of its losses.
        """
        fitting = Fitting(network)
        file = self.folder / f"{name}.pt"
        seconds = 60 * self.minutes * SHARES[name]
        fitting.resume(file)
        if fitting.seconds < seconds:
            fitting.losses = begin(not file.exists())
            fitting.run(seconds, file, f"Fitting the {name}")
        return f"{name}, {fitting.work_done()}"

    def _begin_reader(self, new: bool) -> Callable[[], Losses]:
        views = self.views
        reader = self.model.reader
        if new:
            fit_queries(reader.slot_attention, torch.stack([view.features for view in views[:500] if view.unit > 0]))

        def losses() -> Losses:
            batch = (views[row] for row in torch.randint(len(views), (BATCH,)))
            return reader_losses(reader, Views(*collate(batch, self.model.device)))

        return losses

    def _begin_painter(self, new: bool) -> Callable[[], Losses]:
        pool = PaintingPool(self.cases)
        return lambda: painter_losses(self.model.painter, pool.batch(self.model.device))

    def fit(self) -> list[str]:
        """Train the three networks in turn, and return a phrase on each for the card."""
        model = self.model
        done = [
            self._fit("reader", model.reader, self._begin_reader),
            self._fit(
                "layout",
                nn.ModuleList([model.sketcher, model.transformer]),
                lambda new: lambda: layout_losses(model, self.cases),
            ),
            self._fit("painter", model.painter, self._begin_painter),
        ]
        model.template.copy_(torch.from_numpy(self.collection.template))
        fit_projection(model, self.backbone, self.collection)
        return done


def _seed() -> int:
    """Return a new seed, as a resumed run must not see the same examples again."""
    return time.time_ns()
