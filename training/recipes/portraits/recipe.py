"""The recipe of a photo model: label a folder, and fit the three networks in turn. Each step is saved as it goes."""

import time
from collections.abc import Callable
from dataclasses import asdict
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import torch
from torch import nn

from slotpaint.errors import InputError
from slotpaint.events import say
from slotpaint.identity import whole_model
from slotpaint.library.layers.part_builder import PartBuilder
from slotpaint.model.checkpoint import load_parts_model, save_checkpoint
from slotpaint.model.families.portraits.network import PortraitModel
from slotpaint.model.families.portraits.settings import PortraitSettings
from slotpaint.model.pretrained.dinov2 import Backbone
from slotpaint.model.pretrained.downloads import backbone_folder
from slotpaint.saving import whole_folder
from slotpaint.training.data.sources import FEWEST_PICTURES
from slotpaint.training.learner import NetworkTrainer
from slotpaint.training.losses import Losses
from slotpaint.training.recipes.base import FolderRecipe
from slotpaint.training.recipes.portraits.composition import Cases, PaintingPool, layout_losses, painter_losses
from slotpaint.training.recipes.portraits.discovery import discover
from slotpaint.training.recipes.portraits.fitting import BATCH, collate, fit_projection, fit_queries
from slotpaint.training.recipes.portraits.labels import Labelled, label_file, mean_shape, read_labelled, save_labels
from slotpaint.training.recipes.portraits.reader import Views, make_views, reader_losses
from slotpaint.training.recipes.portraits.views import Collection
from slotpaint.training.record import begin_or_resume
from slotpaint.training.spec import with_changes

RECORD = "photo-run.json"
# Each step's share of the run's minutes. The rest is for labelling and for the library.
SHARES = {"views": 0.18, "reader": 0.27, "layout": 0.15, "painter": 0.15}
PEAK_RATE = 2.5e-3
# These are taken however short the time is, as a reader with fewer finds no face.
FEWEST_STEPS = 80
# Unless the user gives a number, this many pictures are labelled for each minute.
PICTURES_A_MINUTE = 10
MOST_PICTURES = 400
LIBRARY_PICTURES_A_MINUTE = 6
DISCOVERED = """**No labels guided this model.** But the shipped `portraits` did, whose own card says what guided it.
It found each head's landmarks. The masks are clusters of the pictures' own features, sharpened by a CRF, and it said
which part each cluster is."""
TAUGHT = "**Labels guided this model.** The masks and landmarks of `--masks` taught its reader."
CARD = """# Model card

A photo model, whose slots keep their pixels. {description}
It reads with the frozen `{settings.backbone}` at revision `{settings.backbone_revision}`, which it does not hold.

## Training

```
{command}
```

That ran on {hardware}, with {pictures:,} pictures: {work}.
Training runs against the clock, so a rerun gives other weights. The pictures belong to whoever supplied them.

{guidance}

{library} It holds reduced copies of them. The model has not been scored.

## Departures from the paper

- Frozen DINOv2 features stand in for the dVAE's tokens, and the model reconstructs no picture in training.
- Slot attention has no learned weights: its queries are K-means centres of the collection's features, and each
  picture moves them for two iterations. A small network turns its attention, the features and the pixels into masks.
- A slot keeps its pixels. Its vector is only for searching.
- The transformer draws a layout, which is the part that owns each cell, and not the picture. It starts from a U-Net's
  sketch, and a token is 64 cells that are predicted together. It runs when the hair changes; any other part keeps
  the outline of the one that it replaces.
- The painter corrects a draft made from each part's own colours. The shading of hidden ears and foreheads is borrowed
  from the donor by rule, and fine texture is copied from elsewhere in the picture.
- The optimiser is SOAP, with bfloat16 where the hardware has it.
"""


def _seed() -> int:
    """Return a new seed, as a resumed run must not see the same examples again."""
    return time.time_ns()


class PortraitRecipe(FolderRecipe):
    @cached_property
    def settings(self) -> PortraitSettings:
        changes = self.spec.changes
        # A cell of the layout has one level for each part.
        return with_changes(
            PortraitSettings, {}, changes | ({"levels": changes["slots"]} if "slots" in changes else {})
        )

    @property
    def plan(self) -> dict[str, Any]:
        """What the user asked for, as the run's record has it. That file has the family's earlier name."""
        teacher = self.spec.mask_folder
        asked = {"source": str(self.folder), "teacher": teacher and str(teacher), "pictures": self.spec.pictures}
        return asked | {"settings": asdict(self.settings) | {"family": "photo-parts"}}

    def check(self) -> str:
        if (teacher := self.plan["teacher"]) and not Path(teacher).is_dir():
            raise InputError("masks", f"{teacher} is not a folder, and a model for photographs needs one")
        return self.folder.name

    @cached_property
    def backbone(self) -> Backbone:
        return Backbone(backbone_folder(self.settings.pretrained), self.device)

    def _labelled(self) -> dict[Path, Labelled]:
        """Return the pictures with a teacher's labels, or else with labels that are discovered once."""
        labels = self.spec.mask_folder or self.run_folder / "labels"
        if not labels.exists():
            usual = min(max(round(PICTURES_A_MINUTE * self.spec.minutes), FEWEST_PICTURES), MOST_PICTURES)
            found = discover(self.backbone, self.folder, self.spec.pictures or usual, self.settings)
            with whole_folder(labels) as draft:
                for file, labelled in found.items():
                    save_labels(label_file(draft, self.folder, file), labelled.masks, labelled.landmarks)
        return read_labelled(self.folder, labels, self.settings)

    def _fit(self, name: str, network: nn.Module, prepare: Callable[[], Callable[[], Losses]]) -> str:
        """Train or resume one network, and describe the work. `prepare` returns the function of its losses."""
        fitting = NetworkTrainer(network, PEAK_RATE, FEWEST_STEPS)
        fitting.resume(file := self.run_folder / f"{name}.pt")
        if fitting.seconds < (seconds := 60 * self.spec.minutes * SHARES[name]):
            fitting.losses = prepare()
            fitting.run(seconds, file, f"Fitting the {name}")
        return f"{name}, {fitting.work_done()} in {fitting.seconds / 60:.0f} minutes"

    def _fit_all(self, model: PortraitModel, collection: Collection) -> list[str]:
        cases = cache(lambda: Cases(collection, _seed()))

        def of_reader() -> Callable[[], Losses]:
            seconds = 60 * self.spec.minutes * SHARES["views"]
            views = make_views(collection, self.backbone, self.settings, seconds, _seed())
            if not (self.run_folder / "reader.pt").exists():
                fit_queries(model, torch.stack([view.features for view in views[:500] if view.unit > 0]))

            def losses() -> Losses:
                batch = (views[row] for row in torch.randint(len(views), (BATCH,)))
                return reader_losses(model.reader, Views(*collate(batch, self.device)))

            return losses

        def of_painter() -> Callable[[], Losses]:
            pool = PaintingPool(cases())
            return lambda: painter_losses(model.painter, pool.batch(self.device))

        layout = nn.ModuleList([model.sketcher, model.transformer])
        return [
            self._fit("reader", model.reader, of_reader),
            self._fit("layout", layout, lambda: partial(layout_losses, model, cases())),
            self._fit("painter", model.painter, of_painter),
        ]

    def train(self) -> None:
        begin_or_resume(self.run_folder, self.model_folder, RECORD, self.plan)
        labelled = self._labelled()
        whole = [file for file, each in labelled.items() if each.whole]
        collection = Collection(list(labelled.values()), mean_shape([labelled[file].landmarks for file in whole]))
        torch.manual_seed(0)
        trained = PortraitModel(self.settings).to(self.device).eval()
        work = "; ".join(self._fit_all(trained, collection))
        guidance = TAUGHT if self.spec.mask_folder else DISCOVERED
        trained.template.copy_(torch.from_numpy(collection.template))
        fit_projection(trained, self.backbone, collection)

        description = f"It knows the subjects of pictures like those in the folder {self.folder.name!r}."
        count = max(round(LIBRARY_PICTURES_A_MINUTE * self.spec.minutes), 12)
        with whole_model(self.model_folder) as draft:
            checkpoint = save_checkpoint(draft, trained, description, 0)
            # The library comes from the weights as they were stored.
            model = load_parts_model(draft, checkpoint, self.device)
            builder = PartBuilder.of(model, self.backbone, checkpoint.fingerprint)
            say(library := builder.write_own(draft, whole[:count]))
            builder.carry(draft, self.model_folder, listed=True)
            facts = {"description": description, "settings": self.settings, "pictures": len(labelled), "work": work}
            self.write_card(draft, CARD, library=library, guidance=guidance, **facts)
