"""A whole family in one file: a picture is horizontal stripes, and each stripe is a slot.

It has no tokens and no transformer. "Add a family" in `docs/architecture.md` walks through it.
"""

import torch
import torch.nn.functional as F
from einops import repeat
from pydantic import PositiveInt
from pydantic.dataclasses import dataclass
from torch import nn

from slotpaint.model.families import Family, register
from slotpaint.model.interface import Decomposition, DrawingModel, raster_canvas
from slotpaint.model.settings import Settings
from slotpaint.training.card import NO_MASKS, Design
from slotpaint.training.learner import Learner, SoapTrainer
from slotpaint.training.recipes.drawing import DrawingRecipe
from slotpaint.training.spec import with_changes
from slotpaint.validation import STRICT


@dataclass(frozen=True, kw_only=True, config=STRICT)
class StripeSettings(Settings):
    family: str = "stripes"
    image_size: PositiveInt = 24
    output_size: PositiveInt = 24
    slots: PositiveInt = 3
    slot_width: PositiveInt = 6
    """A colour, and then which stripe it is, one-hot."""


class Stripes(DrawingModel):
    def __init__(self, settings):
        super().__init__(settings)
        self.gain = nn.Parameter(torch.full((3,), 0.5))
        stripe_of_row = torch.arange(settings.image_size) * settings.slots // settings.image_size
        bands = F.one_hot(stripe_of_row).T.float()
        self.register_buffer("bands", repeat(bands, "s y -> s y x", x=settings.image_size).clone())

    def draw(self, slots):
        """Map slots (slots, 6) to a picture (3, side, side). A stripe that has no slot is black."""
        colours, places = slots.split(3, -1)
        stripes = F.normalize(places, p=1, dim=0).T @ colours * self.gain
        return torch.einsum("sc,syx->cyx", stripes, self.bands)

    def encode(self, images):
        colours = torch.einsum("bcyx,syx->bsc", images, self.bands) / self.bands[0].sum()
        slots = torch.cat([colours, torch.eye(3).expand(len(images), 3, 3)], -1)
        errors = torch.stack([self.draw(each) for each in slots]) - images
        return Decomposition(slots, self.bands.expand(len(images), -1, -1, -1), errors.square().mean((1, 2, 3)))

    def generate(self, prompts, decoder):
        return torch.stack([self.draw(prompt.slots) for prompt in prompts])

    def render(self, codes):
        return [raster_canvas(picture) for picture in codes]


class StripeTrainer(SoapTrainer):
    def __init__(self, model, data):
        self.model = model
        self.data = data
        self.learners = [Learner(0.05, model)]

    def step(self, progress, until):
        misfit = self.model.encode(self.data.images(self.data.draw_rows(4))).misfit
        self.learners[0].learn({"pixels": misfit.mean()}, 1 - progress)


class StripeRecipe(DrawingRecipe):
    def settings(self):
        return with_changes(StripeSettings, {}, self.spec.changes)

    def trainer(self, settings, data):
        return StripeTrainer(Stripes(settings), data)

    def design(self, settings, data):
        return Design("Three stripes.", NO_MASKS, "- Each slot is a fixed band of the picture.")


register(Family("stripes", StripeSettings, Stripes, f"{__name__}:StripeRecipe", presets=("stripes",)))
