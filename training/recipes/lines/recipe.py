"""The recipe of a model of line drawings."""

from dataclasses import replace

import numpy as np
import torch

from slotpaint.events import say
from slotpaint.model.families.lines.network import LineSlate
from slotpaint.model.families.lines.settings import LineSettings
from slotpaint.model.pretrained.dinov2 import Backbone
from slotpaint.model.pretrained.downloads import DINOV2, backbone_folder
from slotpaint.saving import whole_file
from slotpaint.training.card import NO_MASKS, Design
from slotpaint.training.data.dataset import Dataset
from slotpaint.training.recipes.drawing import DrawingRecipe
from slotpaint.training.recipes.lines.choosing import wants_lines
from slotpaint.training.recipes.lines.guide import find_parts, with_beard, without_slivers
from slotpaint.training.recipes.lines.trainer import LineTrainer
from slotpaint.training.spec import with_changes

GUIDE = "guide.npy"
GUIDE_SHARE = 0.05
GUIDANCE = f"""\
{NO_MASKS} But a pretrained network did. Before training, the features of the frozen
`{DINOV2.repository}` were clustered into parts, and those model-labelled parts taught the finder. If they are a
head's, the shipped `portraits` named them, and hair that only rims the jaw was given to the face. In the paper, slots
divide a picture with no such step. Editing needs neither network.

It was also trained on prompts whose slots do not fit. In some, a part is partly hidden, or whatever has the colour of
the most varied part is tinted, and the real picture is to be drawn. That teaches a beard to follow the hair. In others,
one slot is from another picture, and a collage is to be drawn."""
DEPARTURES = """\
- **A slot holds a map, and so far more than the paper's 192 numbers.** Besides its main colour, it has
  {settings.details} numbers of 17 levels for each of the {settings.tokens} patches in which it shows.
- There is no slot attention. A small U-Net gives each pixel to one of {settings.slots} fixed parts, and a slot reads
  only its own pixels.
- Most of the drawing is done before the transformer, by a convolutional field that reads all the slots together. The
  transformer reads that sketch, and changes it little. Masks are the field's.
- A token is its patch's principal components, rounded, not a code of a Gumbel-softmax dVAE. The transformer
  predicts them together, each as a rounded Gaussian.
- A small CNN enlarges the picture that the tokens hold.
- The optimiser is SOAP, with bfloat16 where the hardware has it."""


class LineRecipe(DrawingRecipe[LineSettings]):
    takes_masks = False

    def suits_source(self) -> bool:
        return wants_lines(self.spec, self.source)

    def settings(self) -> LineSettings:
        usual = {"output_size": self.spec.changes.get("image_size", LineSettings().output_size)}
        side = with_changes(LineSettings, usual, self.spec.changes).image_size
        zoom = min(max(round(self.source.usual_side() / side), 1), 3)
        return with_changes(LineSettings, {"output_size": zoom * side}, self.spec.changes)

    def prepare(self, settings: LineSettings, data: Dataset) -> LineSettings:
        backbone = Backbone(backbone_folder(DINOV2), self.device)
        names, labels = find_parts(backbone, data, settings.slots, GUIDE_SHARE * 60 * self.spec.minutes)
        if "slots" not in self.spec.changes and not settings.names:
            names, labels = without_slivers(names, labels)
        if names[1:3] == ["face", "hair"]:
            labels = torch.stack([with_beard(each) for each in labels])
        say(f"Found {len(names)} parts that the pictures have in common.")
        with whole_file(self.run_folder / GUIDE) as file:
            np.save(file, labels.numpy())
        return replace(settings, slots=len(names), names=settings.names or " ".join(names))

    def trainer(self, settings: LineSettings, data: Dataset) -> LineTrainer:
        guide = torch.from_numpy(np.load(self.run_folder / GUIDE))
        return LineTrainer(LineSlate(settings).to(self.device), data, guide)

    def design(self, settings: LineSettings, data: Dataset) -> Design:
        departures = DEPARTURES.format(settings=settings)
        return Design("A compact SLATE model of line drawings.", GUIDANCE, departures, needs_flat_colours=True)
