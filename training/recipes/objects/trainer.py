"""The object family's trainer. Slots and sprites come first, and then the transformer and the painter."""

import random
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from slotpaint.model.families.objects.attention import STRIDE, Votes, with_novelty
from slotpaint.model.families.objects.network import KIND, ObjectSlate
from slotpaint.model.nn.layers import cell_centres
from slotpaint.model.nn.transformer import Condition
from slotpaint.training.data.dataset import Dataset
from slotpaint.training.learner import Learner
from slotpaint.training.losses import Losses, pixel_loss, roughen
from slotpaint.training.recipes.objects.figures import Regions
from slotpaint.training.recipes.objects.initialisation import START
from slotpaint.training.sketches import CROP, SketchTrainer

SPRITES_UNTIL = 0.75
OBJECTS_A_BATCH = 48
MOST_PICTURES = 24
# An object that shows fewer pixels than this is left out.
HIDDEN = 6
# An object must show more pixels than this for its twin to be drawn from its slot.
CLEAR = 40
PAINTING_STEPS = 4
# This share of the painter's crops are chosen by how much of an object they show.
NEAR_OBJECTS = 0.6


def _vote_loss(votes: Votes, regions: Regions, side: int) -> Tensor:
    """Return a loss that makes each cell tell whether it shows an object, and vote for that object's centre."""
    owned = F.avg_pool2d(torch.unflatten(regions.masks, -1, (side, side)), STRIDE).flatten(2)
    share, owner = owned.max(1)
    errors = (votes.centres - regions.centres.take_along_dim(owner[..., None], 1)).abs().sum(-1)
    figure = F.binary_cross_entropy_with_logits(votes.figure, owned.sum(1))
    return 4 * figure + 4 * (errors * share**2).sum() / (share.square().sum() + 1)


class ObjectTrainer(SketchTrainer):
    model: ObjectSlate

    def __init__(self, model: ObjectSlate, data: Dataset, run: Path) -> None:
        start = torch.load(run / START, weights_only=True)
        model.load_state_dict(start["model"])
        super().__init__(model, data, token_rate=3e-3)
        self.backgrounds = start["grounds"]
        self.labels = start["labels"]
        self.counts = self.labels.flatten(1).amax(1).clamp_min(1)
        self.slots = Learner(3e-3, model.finder, model.reader, model.sprites)
        self.learners = (self.slots, self.tokens, self.painting)

    def _draw_rows(self) -> Tensor:
        """Return rows of pictures with equally many objects, so that none needs padding. Relatives are adjacent."""
        count = random.choice(self.counts)
        rows = (self.counts == count).nonzero()[:, 0]
        size = min(OBJECTS_A_BATCH // int(count), MOST_PICTURES)
        drawn: Tensor = rows[torch.randint(len(rows), (size + size % 2,))]
        if self.data.has_relatives:
            drawn[1::2] = self.data.relatives[drawn[::2], 0]
        return drawn

    def _slot_losses(self, progress: float) -> Losses:
        model = self.model
        rows = self._draw_rows()
        side = model.settings.image_size
        device = model.device
        on_cpu = Regions.of(self.labels[rows], int(self.counts[rows].max()))
        regions = Regions(*(tensor.to(device) for tensor in vars(on_cpu).values()))
        images = self.data.images(rows).contiguous().to(device)
        present = regions.areas >= HIDDEN
        background = model.backgrounds(self.backgrounds[rows].to(device))
        views = with_novelty(roughen(images), background)
        votes = model.finder(views)
        # The finder's centres are about this far from the masks' own.
        around = regions.centres + 1.2 / side * torch.randn_like(regions.centres)
        with torch.no_grad():
            attention = model.finder.attend(votes, around, present)
        looks, centres = model.reader(views, attention, around)
        if self.data.has_relatives:
            # An object is often drawn from how it looked elsewhere, so that its look says nothing of its place.
            twins = torch.arange(len(rows), device=device) ^ 1
            swapped = (regions.areas[twins] > CLEAR) & (torch.rand_like(regions.areas) < 0.4)
            looks = looks[twins].where(swapped[..., None], looks)
        drawn = model.sprites(looks + 0.03 * torch.randn_like(looks), centres, present, background)
        # Found masks are rough, so they only get the sprites started.
        trust = 1 if self.data.parts else max(1 - 2 * progress, 0.15)
        return {
            "votes": _vote_loss(votes, regions, side),
            "pixels": pixel_loss(drawn.image, images),
            "masks": 3 * trust * (drawn.shares.flatten(2) - regions.masks).square().sum(1).mean(),
            "centres": 0.3 * ((centres - regions.centres).abs().sum(-1) * present).mean(),
        }

    def sketched(self, rows: Tensor, images: Tensor) -> tuple[Condition, Tensor]:
        with torch.no_grad():
            slots = self.model.find_slots(images)
            slots = slots[:, : int((slots[..., KIND] >= 0).sum(1).max())]
            present = slots[..., KIND] >= 0
            sketch = self.model.sketch(slots, present)
        shown = F.avg_pool2d(sketch.shares.sum(1), CROP, 1) + 1e-6
        odds = NEAR_OBJECTS * shown / shown.mean((1, 2), keepdim=True) + 1 - NEAR_OBJECTS
        return self.model.condition_on(sketch, present), odds

    def step(self, progress: float, until: float) -> None:
        if progress < SPRITES_UNTIL:
            self.slots.learn(self._slot_losses(progress), min(1, 1.4 * (1 - progress / SPRITES_UNTIL)))
        else:
            self.slots.recent.clear()
            self.learn_to_finish(min(1, 1.4 * (1 - progress) / (1 - SPRITES_UNTIL)), PAINTING_STEPS)

    @torch.no_grad()
    def finish(self) -> None:
        """Record the range of places in which training saw objects, which is where they can be moved to."""
        regions = [Regions.of(labels) for labels in self.labels[:1024]]
        centres = torch.cat([objects.centres[objects.areas > CLEAR] for objects in regions] + [torch.zeros(0, 2)])
        centres = centres if len(centres) else cell_centres(2)
        self.model.reach[:] = centres.quantile(torch.tensor([0.001, 0.999]), 0)

    def work_done(self) -> str:
        return (
            f"{self.slots.steps:,} steps of the slots and sprites, {self.tokens.steps:,} of the transformer, "
            f"{self.painting.steps:,} of the painter"
        )
