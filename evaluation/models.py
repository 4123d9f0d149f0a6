"""A model as the measures see it, whatever its family: pictures to slots, slots to pictures, and random prompts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor

from slotpaint.editing.catalogue import Catalogue
from slotpaint.editing.drawn.arranging import Arranger
from slotpaint.editing.drawn.drawing import paint
from slotpaint.editing.drawn.library_view import DrawnLibraryView
from slotpaint.editing.drawn.prompts import DrawnResolver
from slotpaint.editing.prompts import stack
from slotpaint.evaluation.pictures import Labelled, Pictures, at_side
from slotpaint.folders import model_folder
from slotpaint.imaging.pictures import to_image
from slotpaint.library.objects import library_for
from slotpaint.model.decoding.batch import decode
from slotpaint.model.interface import Prompt, visible_slots

DRAWN_AT_ONCE = 16
RULES = {
    "single": "one slot of each concept",
    "scattered": "a background and objects that stand apart",
    "tower": "a background and blocks in a tower",
}


@dataclass(frozen=True)
class PictureSlots:
    """One picture's slots, (slots, vector_size), and their masks. Empty slots are left out."""

    vectors: Tensor
    masks: Tensor
    """(slots, image_size, image_size)"""

    def masks_at(self, side: int) -> Tensor:
        masks: Tensor = F.interpolate(self.masks[None], side, mode="bilinear")[0]
        return masks

    def owners(self, side: int) -> Tensor:
        """Return the slot that shows at each pixel, (side, side)."""
        return self.masks_at(side).max(0).indices

    def covering(self, part: Tensor) -> Tensor:
        """Return which slots show mostly inside the boolean mask `part` (side, side), as (slots,).

        If none does, the slot that shows most of it is chosen.
        """
        owners = self.owners(len(part))
        count = len(self.masks)
        inside = owners[part].bincount(minlength=count)
        mostly = 2 * inside > owners.flatten().bincount(minlength=count)
        return mostly if mostly.any() or not part.any() else torch.arange(count) == inside.argmax()


class EvaluatedModel:
    """A drawing model and its library, with the operations that the measures need."""

    def __init__(self, catalogue: Catalogue, name: str) -> None:
        self.name = name
        self.folder = model_folder(catalogue.data_dir, name)
        self.studio = catalogue.drawn_studio(
            name, "measured or voted on as a model that draws is, but only with --masks"
        )
        self.model = self.studio.model
        self.fingerprint = self.studio.checkpoint.fingerprint
        self.image_size = self.model.settings.image_size
        # Browsing hides near-duplicates. Prompts draw on every slot, so that what is common in the data stays so.
        stored = self.studio.library.built_in.stored
        entries = [replace(entry, listed=True) for entry in stored.entries]
        self.library = library_for(replace(stored, entries=entries), self.model)
        self._library = DrawnLibraryView(name, self.model, self.library, catalogue.work)
        self._arranger = Arranger(self.library, self.model.settings)

    @torch.inference_mode()
    def encode(self, pictures: Tensor) -> list[PictureSlots]:
        """Split pictures, (pictures, image_size, image_size, 3) bytes, into slots."""
        splits = []
        for batch in torch.split(pictures, self.model.settings.chunk):
            slots, all_masks = self.model.segment(batch.to(self.model.device).permute(0, 3, 1, 2).contiguous() / 255)
            for vectors, masks in zip(slots.cpu(), all_masks.cpu(), strict=True):
                shown = visible_slots(masks.argmax(0), len(masks))
                splits.append(PictureSlots(vectors[shown], masks[shown]))
        return splits

    @torch.inference_mode()
    def draw(self, prompts: Sequence[Tensor], side: int) -> Tensor:
        """Draw prompts as `/compose` does, and return (prompts, side, side, 3) bytes.

        They are rendered at the native size, as stretching and then shrinking them would blur them.
        """
        size = self.model.native_size
        drawn = []
        for start in range(0, len(prompts), DRAWN_AT_ONCE):
            decoded = self.model.generate([Prompt(slots) for slots in prompts[start : start + DRAWN_AT_ONCE]], decode)
            drawn.append(at_side([to_image(paint(self.model, tokens, size)) for tokens in decoded], side))
        return torch.cat(drawn)

    @property
    def prompt_rule(self) -> str:
        """The rule that `random_prompts` follows, in words for the report."""
        return RULES[self._arranger.arrangement]

    def random_prompts(self, seed: int, objects: tuple[int, int] | None = None, towers: int = 1) -> Iterator[Tensor]:
        """Yield prompts (slots, vector_size) by the rules of `Studio.shuffle`, and refuse what it would refuse."""
        resolver = DrawnResolver(self.model, self.studio.checkpoint, self._library, seed)
        while True:
            count = resolver.rng.randint(*objects) if objects else None
            yield stack(resolver.resolve_all("slots", self._arranger.draw(resolver.rng, count, towers)))

    def swap(self, source: Labelled, donor: Labelled, part: int) -> Tensor:
        """Return the source's prompt with the donor's slots for the labelled `part`. No concept's name is needed."""
        pair = Pictures(2, [source, donor].__getitem__).block(range(2), self.image_size)
        assert pair.labels is not None
        (ours, theirs), (old, new) = self.encode(pair.pictures), pair.labels == part
        prompt = torch.cat([ours.vectors[~ours.covering(old)], theirs.vectors[theirs.covering(new)]])
        return prompt if len(prompt) else ours.vectors
