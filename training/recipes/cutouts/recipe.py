"""The recipe of a cut-out model: gather a folder's objects into a library. Only `photo-shadows` trains anything."""

import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import torch
from PIL import Image

from slotpaint.errors import InputError
from slotpaint.events import Samples, emit, say, track
from slotpaint.folders import SHIPPED
from slotpaint.identity import whole_model
from slotpaint.imaging.files import shuffled_pictures_in
from slotpaint.imaging.sheets import grid, overlay
from slotpaint.library.layers.file import OBJECTS, Record
from slotpaint.library.layers.object_builder import ObjectBuilder
from slotpaint.library.layers.objects import load_picture
from slotpaint.model.checkpoint import load_as, read_checkpoint, save_checkpoint
from slotpaint.model.families.cutouts.network import CutoutModel
from slotpaint.model.families.cutouts.settings import CutoutSettings
from slotpaint.training.data.folder import readable
from slotpaint.training.learner import NetworkTrainer
from slotpaint.training.recipes.base import FolderRecipe, write_samples
from slotpaint.training.recipes.cutouts.pasting import PastedScenes
from slotpaint.training.record import begin_or_resume, clocked
from slotpaint.training.spec import with_changes
from slotpaint.training.verdicts import announce, of_objects

SHIPPED_MODEL = SHIPPED / "photos"
RECORD = "objects-run.json"
SHADOWS_PRESET = "photo-shadows"
# Of that preset's minutes. The rest is for the library.
SHADOWS_SHARE = 0.9
SHADOWS_RATE = 3e-3
BACKDROPS = 2400
BACKDROP_SIDE = 384
# The first pictures are shown with their objects while the run goes on.
SHOWN = 12
CARD_TEXT = """# Model card

A cut-out model, whose slots are the objects of any picture and keep their pixels. {description}

```
{command}
```

That ran on {hardware}. {library} It holds reduced copies of the pictures, which belong to whoever supplied them.
{shadows} The library has not been scored.

**Masks guided this model.** Its objects are found by the frozen `{networks[2].repository}` and outlined by the frozen
`{networks[0].repository}`, which were trained with people's boxes and masks. They are described by the frozen
`{networks[1].repository}`. Unlike SLATE, it does not discover objects by itself. It has no slot attention and no
transformer: a picture is drawn by moving its slots' own pixels, and by copying patches into the holes that they leave.
"""


class CutoutRecipe(FolderRecipe):
    takes_masks = False

    def check(self) -> str:
        with_changes(CutoutSettings, {}, self.spec.changes)
        return self.folder.name

    def _train_shadows(self, model: CutoutModel, files: Sequence[Path]) -> str:
        backdrops = [picture for _, picture in readable(track(files[:BACKDROPS], "Reading"), BACKDROP_SIDE)]
        if not backdrops:
            raise InputError("source", "it must be a folder with at least one readable picture")
        trainer = NetworkTrainer(model.shadows, SHADOWS_RATE)
        trainer.losses = partial(PastedScenes(backdrops, time.time_ns()).losses, model.shadows)
        trainer.resume(state := self.run_folder / "shadows.pt")
        trainer.run(60 * self.spec.minutes * SHADOWS_SHARE, state, "Training: shadows")
        return f"Its shadow network took {trainer.work_done()}, on shapes that were pasted onto those pictures."

    def _gather(self, builder: ObjectBuilder, files: Sequence[Path], seconds: float) -> list[Record]:
        """Read pictures until the run has spent `seconds` on that in all, or until it has the number asked for."""
        start, records = time.monotonic(), list[Record]()
        stored = {path.stem for path in (self.run_folder / OBJECTS.pictures).glob("*.npz")}
        with clocked(self.run_folder / RECORD, seconds) as left:

            def has_time() -> bool:
                return bool(self.spec.pictures) or not (records or stored) or time.monotonic() < start + left

            for record in builder.gather(
                files, self.run_folder, lambda key: key in stored or has_time(), self.spec.pictures
            ):
                records.append(record)
                if len(records) <= SHOWN:
                    emit(Samples(grid(map(self._tinted, records), SHOWN // 2, 192), time.monotonic() - start))
                if len(records) == self.spec.pictures or (not has_time() and stored <= {each.key for each in records}):
                    break
        return records

    def _tinted(self, record: Record) -> Image.Image:
        picture, cutouts = load_picture(self.run_folder, record)
        return overlay(Image.fromarray(picture), [Image.fromarray(each.whole_mask()) for each in cutouts], 0.5)

    def train(self) -> None:
        spec = self.spec
        plan = {"source": str(self.folder), "preset": spec.preset, "settings": spec.changes}
        begin_or_resume(self.run_folder, self.model_folder, RECORD, plan)
        torch.manual_seed(0)
        model = CutoutModel(with_changes(CutoutSettings, {}, spec.changes)).to(self.device)
        files = shuffled_pictures_in(self.folder)
        seconds = 60 * spec.minutes
        if spec.preset == SHADOWS_PRESET:
            shadows = self._train_shadows(model, files)
            seconds *= 1 - SHADOWS_SHARE
        else:
            shipped = load_as(CutoutModel, SHIPPED_MODEL, read_checkpoint(SHIPPED_MODEL), self.device)
            model.shadows.load_state_dict(shipped.shadows.state_dict())
            shadows = "Nothing was trained: its shadow network is that of the shipped model `photos`."
        records = self._gather(builder := ObjectBuilder(model.eval()), files, seconds)
        if 0 < (count := len(records)) < len(files):
            say(f"Using {count:,} of the {len(files):,} files. A larger --minutes or --pictures goes on to more.")

        description = f"It finds the objects of any picture, and its library has those of {self.folder.name!r}."
        with whole_model(self.model_folder) as draft:
            save_checkpoint(draft, model, description, 0)
            say(library := builder.write(draft, records))
            builder.copy(records, self.run_folder, draft)
            builder.carry(draft, self.model_folder, listed=False)
            write_samples(draft, (load_picture(draft, record)[0] for record in records))
            facts = {"description": description, "library": library, "shadows": shadows, "networks": model.pretrained}
            self.write_card(draft, CARD_TEXT, **facts)
            counts = [len(record.entries) - 1 for record in records]
            announce(of_objects(counts, model.settings.slots - 1), draft)
