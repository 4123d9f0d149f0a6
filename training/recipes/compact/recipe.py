"""The recipe of a compact model, which has one slot for each part of its pictures."""

from collections.abc import Mapping
from typing import Any

from slotpaint.errors import InputError
from slotpaint.events import say
from slotpaint.model.families.compact.network import CompactSlate
from slotpaint.model.families.compact.settings import CompactSettings, sized_for
from slotpaint.training.card import Design
from slotpaint.training.data.dataset import Dataset
from slotpaint.training.recipes.compact.guide import load_guide, write_found_parts
from slotpaint.training.recipes.compact.trainer import CompactTrainer
from slotpaint.training.recipes.drawing import DrawingRecipe
from slotpaint.training.recipes.lines.choosing import wants_lines
from slotpaint.training.spec import with_changes

GUIDED = """\
**Masks guided this model.** Masks of its parts ({parts}) set which slot attends to and
owns each pixel, and which of the painter's colours belong to each part. They also name the library's clusters.
It was trained on swaps too: {swaps}.
The paper uses no labels of any kind. Editing needs none."""
AMONG_RELATIVES = """\
a prompt borrows slots from other pictures that have the very same part. Where a
prompt lacks a part, the slot of a picture without that part stands in, such as a bald head or a blank face"""
COLLAGES = """\
a prompt takes one slot from another picture, and should draw a collage of the two. Where a
prompt lacks a part that nearly all pictures have, the most ordinary one stands in"""
UNGUIDED = f"""\
**No masks guided this model.** Before training, regions of one colour were clustered by their place and colour into
the parts that the pictures have in common. Those model-labelled parts stand in for masks, and set which slot owns
each pixel. In the paper, slots divide a picture with no such step. It was trained on swaps too:
{COLLAGES}."""
COMPACT_DEPARTURES = """\
- Tokens come from finite scalar quantisation, not from a Gumbel-softmax dVAE. A token is several digits, which
  the transformer predicts together.
- The painter mixes a palette by smooth weight maps, and also trains on the transformer's own tokens.
- Slots read a CNN on pixels, not tokens. They start from learned queries, carry their centre and spread, and
  only their last iteration is differentiated.
- A per-slot field with a pixel loss adds a sketch to the transformer's input. Masks are that field's, not
  attention maps.
- Most input tokens are hidden in training, and pictures that are drawn badly come up more often.
- The optimiser is SOAP, with bfloat16 where the hardware has it."""


def compact_settings(usual_side: int, changes: Mapping[str, Any]) -> CompactSettings:
    """Return the settings for pictures of `usual_side` pixels, with the user's changes."""
    roomy = with_changes(CompactSettings, sized_for(usual_side) | {"colours": 32}, changes)
    if roomy.slots < 2:
        raise InputError("slots", "must be at least 2")
    usual = sized_for(usual_side, roomy.image_size) | {"colours": max(14, 2 * roomy.slots)}
    return with_changes(CompactSettings, usual, changes)


class CompactRecipe(DrawingRecipe[CompactSettings]):
    def suits_source(self) -> bool:
        return self.source.object_settings is None and not wants_lines(self.spec, self.source)

    def settings(self) -> CompactSettings:
        self.check_slot_count(self.source.parts)
        return compact_settings(self.source.usual_side(), self.spec.changes)

    def prepare(self, settings: CompactSettings, data: Dataset) -> CompactSettings:
        self.check_slot_count(data.parts)
        if not data.parts:
            count = write_found_parts(self.run_folder, data, self.spec.changes.get("slots"))
            say(f"Found {count} parts that the pictures have in common.")
        elif (count := len(data.parts)) < 2:
            raise InputError("masks", "they have only one label, and at least 2 are needed")
        return compact_settings(self.source.usual_side(), self.spec.changes | {"slots": count})

    def trainer(self, settings: CompactSettings, data: Dataset) -> CompactTrainer:
        palette = self.source.palette if len(self.source.palette) == settings.colours else ()
        guide = load_guide(self.run_folder, data, settings.slots, settings.colours, palette)
        return CompactTrainer(CompactSlate(settings).to(self.device), data, guide, self.threads)

    def design(self, settings: CompactSettings, data: Dataset) -> Design:
        guided = GUIDED.format(parts=", ".join(data.parts), swaps=AMONG_RELATIVES if data.has_relatives else COLLAGES)
        return Design(
            "A compact SLATE model.", guided if data.parts else UNGUIDED, COMPACT_DEPARTURES, needs_flat_colours=True
        )
