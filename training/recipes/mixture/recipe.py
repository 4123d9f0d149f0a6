"""The recipe of the baseline. It reads and paints at the sizes of the model that it is compared with."""

from collections.abc import Sequence
from dataclasses import asdict

from slotpaint.model.families.compact.settings import CompactSettings, sized_for
from slotpaint.model.families.mixture.network import Mixture
from slotpaint.model.families.mixture.settings import MixtureSettings
from slotpaint.model.families.objects.settings import ObjectSettings
from slotpaint.training.card import NO_MASKS, Design
from slotpaint.training.data.dataset import Dataset
from slotpaint.training.recipes.drawing import DrawingRecipe
from slotpaint.training.recipes.mixture.trainer import MixtureTrainer
from slotpaint.training.spec import with_changes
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


class MixtureRecipe(DrawingRecipe[MixtureSettings]):
    def settings(self) -> MixtureSettings:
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

    def trainer(self, settings: MixtureSettings, data: Dataset) -> MixtureTrainer:
        return MixtureTrainer(Mixture(settings).to(self.device), data)

    def design(self, settings: MixtureSettings, data: Dataset) -> Design:
        guidance = MIXTURE_GUIDED if data.parts else NO_MASKS
        return Design("Slot Attention with a mixture decoder.", guidance, MIXTURE_DEPARTURES, settings.scattered)
