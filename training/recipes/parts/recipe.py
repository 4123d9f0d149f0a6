"""The recipe of a parts model: cluster a sample of the folder, publish the model, and then fill its library."""

import hashlib
import math
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from torch import Tensor

from slotpaint.errors import InputError
from slotpaint.events import Samples, Usable, emit, say, skip, track
from slotpaint.identity import whole_model
from slotpaint.imaging.files import shuffled_pictures_in
from slotpaint.imaging.pictures import read_picture
from slotpaint.library.layers.file import PARTS
from slotpaint.library.layers.part_builder import PartBuilder, reduced_copy
from slotpaint.model.checkpoint import load_as, read_checkpoint, save_checkpoint
from slotpaint.model.families.parts.network import PartsModel
from slotpaint.model.families.parts.settings import PartsSettings
from slotpaint.model.portraits import Pixels
from slotpaint.model.pretrained.dinov2 import Backbone
from slotpaint.model.pretrained.downloads import DINOV2, backbone_folder
from slotpaint.training.data.sources import FEWEST_PICTURES, check_enough
from slotpaint.training.names import sole_writer
from slotpaint.training.recipes.base import FolderRecipe, write_samples
from slotpaint.training.recipes.parts.examples import SHOWN, Example, sheet_of_all, write_review
from slotpaint.training.recipes.parts.learning import learn
from slotpaint.training.record import begin_or_resume, clocked
from slotpaint.training.spec import with_changes
from slotpaint.training.verdicts import announce, of_parts

RECORD = "parts-run.json"
# The parts are learned from this many pictures, or from fewer if the run has under a minute.
SAMPLE = 128
CARD_TEXT = """# Model card

A parts model, whose slots keep their pixels. {description}

```
{command}
```

That ran on {hardware}. It clustered the features of {pictures} pictures, from the frozen `{backbone}`, into {groups}
groups, and merged those into parts. **No label guided the parts**, though a review may have changed them since. They
have not been scored. The library holds reduced copies of the pictures, which belong to whoever supplied them.

Unlike SLATE, it has no dVAE, and nothing was trained by gradient: its slot attention has fixed queries. {drawing}
"""
DRAWN_BY_PASTING = (
    "It has no transformer: a part's own pixels are aligned and pasted, and holes filled from around them."
)
DRAWN_AS_HEADS = """The shipped model
`portraits` recognised the parts as those of a head and named them. While they stay so, it also draws the edits, from
this model's masks. Its own card says what guided it."""


class _CachedBackbone(Backbone):
    """A backbone that reads no picture twice, as the sample is read for its parts and again for the library."""

    def __init__(self, backbone: Backbone) -> None:
        self.device = backbone.device
        self._backbone = backbone
        self._features: dict[tuple[bytes, tuple[int, ...]], Tensor] = {}

    def __call__(self, images: Tensor) -> Tensor:
        key = hashlib.sha256(images.cpu().numpy().tobytes()).digest(), tuple(images.shape)
        if key not in self._features:
            self._features[key] = self._backbone(images).cpu()
        return self._features[key].to(self.device)


class PartsRecipe(FolderRecipe):
    def check(self) -> str:
        if self.spec.mask_folder:
            raise InputError("masks", f"the {self.spec.preset} preset takes no masks, but photo-heads does")
        if "parts" in self.spec.changes:
            raise InputError("settings", "the parts are learned, and cannot be set")
        with_changes(PartsSettings, {}, self.spec.changes)
        return self.folder.name

    def _sample(self, files: Sequence[Path]) -> tuple[dict[Path, Pixels], int]:
        """Return the first different pictures as the library will hold them, and how many files that took."""
        wanted = min(max(round(SAMPLE * self.spec.minutes), FEWEST_PICTURES), self.spec.pictures or SAMPLE, SAMPLE)
        copies: dict[bytes, Path] = {}
        taken = 0
        for file in track(files, "Reading", min(len(files), wanted)):
            taken += 1
            try:
                copies.setdefault(reduced_copy(file.read_bytes()), file)
            except InputError as error:
                skip(file, error.cause)
            except OSError as error:
                skip(file, error.strerror or str(error))
            if len(copies) == wanted:
                break
        check_enough(len(copies), self.folder, "different readable pictures")
        return {file: np.array(read_picture(copy)) for copy, file in copies.items()}, taken

    def _publish(self, backbone: Backbone, sample: dict[Path, Pixels]) -> None:
        start = time.monotonic()
        pictures = list(sample.values())
        model = PartsModel(with_changes(PartsSettings, {}, self.spec.changes)).to(self.device)
        examples = list[Example]()

        def show() -> None:
            examples[:] = (Example.of(model, backbone, picture) for picture in pictures[:SHOWN])
            emit(Samples(sheet_of_all(examples, model.groups), time.monotonic() - start))

        linkage, kinship = learn(model, backbone, pictures, show)
        description = f"It knows the subjects of pictures like those in the folder {self.folder.name!r}."
        with whole_model(self.model_folder) as draft:
            checkpoint = save_checkpoint(draft, model, description, 0)
            write_review(draft, linkage, examples)
            # The library comes from the weights as they were stored.
            model = load_as(PartsModel, draft, checkpoint, self.device)
            builder = PartBuilder.of(model, backbone, checkpoint.fingerprint)
            builder.indexed(list(builder.gather(list(sample), draft))).save(draft / PARTS.index)
            write_samples(draft, pictures)
            drawing = DRAWN_AS_HEADS if model.settings.of_heads else DRAWN_BY_PASTING
            facts = {"pictures": len(pictures), "backbone": DINOV2.repository, "groups": model.settings.groups}
            self.write_card(draft, CARD_TEXT, description=description, drawing=drawing, **facts)
            presences = [linkage.presence(groups) for groups in model.groups[1:]]
            announce(of_parts(kinship, presences), draft)

    def train(self) -> None:
        spec = self.spec
        plan = {"source": str(self.folder), "settings": spec.changes}
        begin_or_resume(self.run_folder, self.model_folder, RECORD, plan)
        files = shuffled_pictures_in(self.folder)[: spec.pictures]
        backbone = Backbone(backbone_folder(DINOV2), self.device)
        taken = 0
        with clocked(self.run_folder / RECORD, 60 * spec.minutes) as left:
            until = math.inf if spec.pictures else time.monotonic() + left
            if not self.model_folder.exists():
                sample, taken = self._sample(files)
                self._publish(_CachedBackbone(backbone), sample)
                del sample
            emit(Usable("The model can be used now, while its library fills.", self.model_folder))
            model = load_as(
                PartsModel, self.model_folder, checkpoint := read_checkpoint(self.model_folder), self.device
            )
            builder = PartBuilder.of(model, backbone, checkpoint.fingerprint)
            with sole_writer(self.model_folder):
                builder.fill(self.model_folder, files[taken:], until - time.monotonic())
        say(builder.summary(library := PARTS.load(self.model_folder)))
        if len(library.records) < len(files) and time.monotonic() > until:
            say(f"There are {len(files):,} files. The same command with a larger --minutes goes on to the others.")
