"""The line family's trainer. The finder comes first, then the reader and the field, and then the rest."""

from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

from slotpaint.model.devices import mixed_precision
from slotpaint.model.families.lines.encoder import main_colours
from slotpaint.model.families.lines.network import LineSlate
from slotpaint.model.nn.transformer import Condition
from slotpaint.training.data.dataset import Dataset
from slotpaint.training.learner import Learner
from slotpaint.training.losses import Losses, part_masks, pixel_loss, roughen
from slotpaint.training.recipes.lines.exercises import Habits, Pictures
from slotpaint.training.sketches import CROP, SketchTrainer

FINDER_UNTIL = 0.1
FIELD_UNTIL = 0.84
BATCH = 8
COLLAGES = 4
PAINTING_STEPS = 5
# SOAP leaves the wide side of a convolution unrotated.
LONGEST_ROTATED = 260
FITTED_ON = 256
# Training sees too little of an absence that is rarer than this to draw it.
SELDOM = 0.01


def _share(progress: float, start: float, end: float) -> float:
    """Return the share of its peak rate that a stage learns at."""
    return min(1, 1.4 * (end - progress) / (end - start))


class LineTrainer(SketchTrainer):
    model: LineSlate

    def __init__(self, model: LineSlate, data: Dataset, guide: Tensor) -> None:
        """`guide` has labels (pictures, side, side) for the first pictures. The finder learns to label the others."""
        super().__init__(model, data, token_rate=2e-3)
        self.guide = guide
        self.habits = Habits.of(guide[:FITTED_ON], model.settings.slots)
        model.codec.fit(data.images(data.unrelated_rows(FITTED_ON // 2)).to(model.device))
        # As it will be stored, so that training makes up for the rounding.
        model.codec.half().float()
        self.finding = Learner(4e-3, model.finder, longest_rotated=LONGEST_ROTATED)
        self.drawing = Learner(3e-3, model.reader, model.field, longest_rotated=LONGEST_ROTATED)
        self.learners = (self.finding, self.drawing, self.tokens, self.painting)

    def _finder_losses(self) -> Losses:
        rows = torch.randint(len(self.guide), (BATCH,))
        images, labels = self.data.images(rows), self.guide[rows].long()
        # Few pictures have labels, so they are also mirrored, shifted and given other hues.
        images[::2], labels[::2] = images[::2].flip(-1), labels[::2].flip(-1)
        images[:2] = images[:2, torch.randperm(3)]
        shift = torch.randint(-2, 3, (2,)).tolist()
        images[-3:], labels[-3:] = images[-3:].roll(shift, (-2, -1)), labels[-3:].roll(shift, (-2, -1))
        with mixed_precision(self.model.device):
            logits = self.model.finder(roughen(images).to(self.model.device))
        return {"parts": 10 * F.cross_entropy(logits, labels.to(logits.device))}

    @cached_property
    def _labels(self) -> Tensor:
        """The finder's labels for every training picture. The reader learns from these, as it will be given them."""
        device = self.model.device
        with torch.no_grad(), mixed_precision(device):
            batches = (
                self.data.images(rows).to(device) for rows in torch.split(torch.arange(self.data.trained_on), BATCH)
            )
            return torch.cat([self.model.finder(images).max(1).indices.byte().cpu() for images in batches])

    @cached_property
    def _odds(self) -> Tensor:
        """How often to draw each picture. One with little hair shows what hair hides, and so comes up more often."""
        areas = torch.stack([(labels == self.habits.leader).sum() for labels in self._labels]).float()
        return 1 + 1.5 * (areas < 0.35 * areas.mean())

    def _field_losses(self) -> Losses:
        model = self.model
        device = model.device
        rows = self.data.draw_rows(BATCH, odds=self._odds)
        real = Pictures(self.data.images(rows).contiguous(), self._labels[rows].long(), self.habits)
        images, labels = real.spoiled()
        images[-2:] = roughen(images[-2:])
        donors, collages = real.collages(COLLAGES)
        donors = torch.cat([torch.arange(BATCH)[:, None].expand(-1, donors.shape[1]), donors])
        owned = part_masks(labels, donors.shape[1])
        colours = main_colours(real.images, owned).to(device)
        with mixed_precision(device):
            maps = model.reader(images.to(device), owned.to(device), colours)
            prompts = donors, torch.arange(donors.shape[1])
            drawn = model.field(maps[prompts], colours[prompts])
        known = torch.cat([torch.ones_like(real.flat), collages.known]).to(device)
        truth = torch.cat([real.images, collages.images]).to(device)
        wrong = F.cross_entropy(drawn.logits, torch.cat([real.labels, collages.labels]).to(device), reduction="none")
        errors = (drawn.image - truth) * known[:, None]
        return {
            "pixels": pixel_loss(errors, errors.new_zeros(())),
            # Lines outweigh small patches of colour, such as an iris, which would otherwise turn grey.
            "hues": 150 * (errors - errors.mean(1, keepdim=True)).square().mean(),
            "masks": 0.7 * (wrong * known).mean(),
        }

    def sketched(self, rows: Tensor, images: Tensor) -> tuple[Condition, Tensor]:
        model = self.model
        with torch.no_grad(), mixed_precision(model.device):
            slots = model.read(images, self._labels[rows].to(model.device))
            sketch = model.sketch(slots)
        # Most of the painter's crops have lines.
        edges = F.avg_pool2d(F.pad(images.diff().abs().amax(1), (0, 1)), CROP, 1).clamp_max(0.04) + 0.002
        return model.condition_on(slots, torch.ones_like(slots[..., 0], dtype=torch.bool), sketch), edges

    def step(self, progress: float, until: float) -> None:
        # A run that is given more minutes goes back in its progress, but its parts must keep their outlines.
        if not self.finding.steps or (progress < FINDER_UNTIL and not self.drawing.steps):
            self.finding.learn(self._finder_losses(), _share(progress, 0, FINDER_UNTIL))
        elif progress < FIELD_UNTIL:
            self.finding.recent.clear()
            self.drawing.learn(self._field_losses(), _share(progress, FINDER_UNTIL, FIELD_UNTIL))
        else:
            self.drawing.recent.clear()
            self.learn_to_finish(_share(progress, FIELD_UNTIL, 1), PAINTING_STEPS)

    @torch.no_grad()
    def finish(self) -> None:
        """Find each part's usual shape, and its blank: nothing if it is often absent, else its most ordinary slot."""
        model = self.model
        width = model.settings.slot_width
        batches = torch.split(self.data.unrelated_rows(FITTED_ON), BATCH)

        def slots() -> Tensor:
            pairs = ((self.data.images(rows), self._labels[rows]) for rows in batches)
            return torch.cat([model.read(images.to(model.device), labels.to(model.device)) for images, labels in pairs])

        model.usual[:] = slots()[..., width:].mean(0) @ model.projection
        for part, own in enumerate(slots().unbind(1)):
            is_often_absent = part > 0 and (own[:, width:] == 0).all(1).float().mean() > SELDOM
            model.blanks[part] = 0 if is_often_absent else own[torch.cdist(own, own).sum(1).argmin()]

    def work_done(self) -> str:
        return (
            f"{self.finding.steps:,} steps of the finder, {self.drawing.steps:,} of the reader and field, "
            f"{self.tokens.steps:,} of the transformer and {self.painting.steps:,} of the painter"
        )
