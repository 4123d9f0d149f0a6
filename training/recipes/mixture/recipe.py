"""The recipe of the baseline. It reads and paints at the sizes of the model that it is compared with."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from slotpaint.model.families.compact.settings import CompactSettings, sized_for
from slotpaint.model.families.mixture.network import Mixture
from slotpaint.model.families.mixture.settings import SLATE_PRESET, MixtureSettings
from slotpaint.model.families.objects.settings import ObjectSettings
from slotpaint.training.card import UNGUIDED, Design
from slotpaint.training.data.dataset import Dataset
from slotpaint.training.recipes.drawing import DrawingRecipe
from slotpaint.training.recipes.mixture.trainer import MixtureTrainer, StagedMixtureTrainer
from slotpaint.training.recipes.paper.schedule import small_settings
from slotpaint.training.recipes.paper.staged import STAGED_DEPARTURES
from slotpaint.training.spec import TrainingSpec, with_changes
from slotpaint.training.trainer import Trainer
from slotpaint.validation import checked

# For a background and up to six objects.
SCATTERED_SLOTS = 7
MIXTURE_GUIDED = """\
**Masks guided this model.** They set which slot attends to and owns each pixel. Where pictures share a part, a prompt
borrows its slot from another of them. The papers use no labels of any kind. Editing needs none."""
MIXTURE_DEPARTURES = """\
This is the paper's baseline, so these are departures from Slot Attention (Locatello et al., 2020). It has no tokens:
both rows above are the mixture's drawing, which is enlarged bicubically.

- It has the compact family's slot encoder: learned queries, and a gradient through the last iteration only.
- A slot carries its centre and spread, and the decoder is told each cell's place relative to that centre.
- The decoder is an MLP on a coarse grid and a small CNN. A root term joins the squared error. The optimiser is SOAP."""

SLATE_DEPARTURES = f"""\
This is the paper's ablation of its decoder (Table 6). It has the encoder, sizes and schedule of the preset `slate`. A
spatial-broadcast decoder draws the pixels, under a squared error, and both rows above are its drawing.

{STAGED_DEPARTURES}
- The decoder is an MLP on a coarse grid and a small CNN."""
SHARED_WITH_SLATE = ("image_size", "output_size", "patch", "slots", "slot_width", "slot_heads", "iterations")


def _like_slate(changes: Mapping[str, Any]) -> MixtureSettings:
    slate = small_settings({name: value for name, value in changes.items() if name in SHARED_WITH_SLATE})
    usual = {name: getattr(slate, name) for name in SHARED_WITH_SLATE}
    return with_changes(MixtureSettings, usual | {"digits": 3 * slate.patch**2, "vocabulary": slate.levels}, changes)


class MixtureRecipe(DrawingRecipe[MixtureSettings]):
    def __init__(self, spec: TrainingSpec) -> None:
        super().__init__(spec)
        self.takes_masks = spec.preset != SLATE_PRESET

    def settings(self) -> MixtureSettings:
        if self.spec.preset == SLATE_PRESET:
            return _like_slate(self.spec.changes)
        objects = self.source.object_settings
        changes = self.spec.changes
        compared = (
            ObjectSettings(**objects) if objects else checked(CompactSettings, **sized_for(self.source.usual_side()))
        )
        scattered = compared.scene is not None and compared.scene.arrangement != "single"
        usual = {"image_size": compared.image_size, "output_size": compared.output_size, "scattered": scattered}
        usual["slots"] = SCATTERED_SLOTS if scattered else compared.slots
        if type(changes.get("patch")) is int:
            usual["digits"] = 3 * changes["patch"] ** 2
        return self._for_parts(with_changes(MixtureSettings, usual, changes), self.source.parts)

    def _for_parts(self, settings: MixtureSettings, parts: Sequence[str]) -> MixtureSettings:
        """Return the settings with one slot for each labelled part, unless the slots are for scattered objects."""
        if settings.scattered or not parts:
            return settings
        self.check_slot_count(parts)
        return with_changes(MixtureSettings, asdict(settings), {"slots": len(parts)})

    def prepare(self, settings: MixtureSettings, data: Dataset) -> MixtureSettings:
        return self._for_parts(settings, data.parts)

    def trainer(self, settings: MixtureSettings, data: Dataset) -> Trainer:
        return (StagedMixtureTrainer if settings.vocabulary else MixtureTrainer)(
            Mixture(settings).to(self.device), data
        )

    def design(self, settings: MixtureSettings, data: Dataset) -> Design:
        if settings.vocabulary:
            return Design("SLATE's encoder with a mixture decoder.", UNGUIDED, SLATE_DEPARTURES)
        guidance = MIXTURE_GUIDED if data.parts else UNGUIDED
        return Design("Slot Attention with a mixture decoder.", guidance, MIXTURE_DEPARTURES, settings.scattered)
