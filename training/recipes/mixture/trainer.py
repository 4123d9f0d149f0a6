"""The baseline's trainers. Where the data has masks, it gets the guidance that the other families get."""

import torch
import torch.nn.functional as F
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from slotpaint.model.devices import mixed_precision
from slotpaint.model.families.mixture.network import Mixture, SlateEncoder
from slotpaint.training.data.dataset import Dataset
from slotpaint.training.learner import Learner, SoapTrainer
from slotpaint.training.losses import Losses, attention_loss, part_masks, pixel_loss
from slotpaint.training.recipes.paper.staged import StagedTrainer
from slotpaint.training.swaps import among_relatives

BATCH = 8
RATE = 3e-3
# The weight of the background's pixels in the mask loss. It is low, so that an object can take its shadow.
BACKGROUND_PULL = 0.03


def _matched(labels: Tensor, attention: Tensor, patch: int) -> Tensor:
    """Renumber each picture's objects as the slots that attend to them most. The background stays 0."""
    slots = attention.shape[1]
    owned = F.avg_pool2d(part_masks(labels, slots)[:, 1:].float(), patch).flatten(2)
    overlaps = owned @ (attention[:, 1:].detach().cpu() + 1e-3).log().mT
    orders = [
        torch.from_numpy(linear_sum_assignment(gains.float().numpy(), maximize=True)[1]) + 1 for gains in overlaps
    ]
    return F.pad(torch.stack(orders), (1, 0)).gather(1, labels.flatten(1).long().clamp_max(slots - 1)).view_as(labels)


class MixtureTrainer(SoapTrainer):
    model: Mixture

    def __init__(self, model: Mixture, data: Dataset) -> None:
        self.model = model
        self.data = data
        self.learners = [Learner(RATE, model.encoder, model.decoder)]

    def _guided(self, rows: Tensor, slots: Tensor, attention: Tensor) -> tuple[Tensor, Losses]:
        """Return the pictures, drawn with parts borrowed from relatives, and the losses that masks give."""
        data = self.data
        settings = self.model.settings
        labels = data.labels_at(rows, settings.image_size)
        donors = torch.arange(len(rows))[:, None].repeat(1, settings.slots)
        present = None
        if settings.scattered:
            labels = _matched(labels, attention, settings.patch)
            # A relative has the same background, which therefore cannot keep the shadows and reflections.
            donors[:, 0] ^= data.has_relatives
        elif data.has_relatives:
            swaps = among_relatives(data, rows, data.images(rows), labels)
            donors = swaps.donors
            present = swaps.present.to(slots.device)
        labels = labels.to(slots.device)
        drawn, masks = self.model.blocks(slots[donors, torch.arange(settings.slots)], present)
        owners = self.model.in_blocks(labels[:, None].long())[:, 0]
        counted = torch.where(owners == 0, BACKGROUND_PULL, 1) if settings.scattered else torch.ones_like(owners)
        if present is not None:
            counted = counted * present.gather(1, owners.flatten(1)).view_as(owners)
        wrong = -(masks.gather(1, owners[:, None])[:, 0] + 1e-3).log()
        return drawn, {
            "masks": (wrong * counted).mean(),
            "attention": attention_loss(attention, labels, settings.patch),
        }

    def _losses(self) -> Losses:
        model = self.model
        rows = self.data.draw_rows(BATCH, in_pairs=True)
        images = self.data.images(rows).to(model.device)
        slots, attention = model.encoder(images)
        drawn, losses = self._guided(rows, slots, attention) if self.data.parts else (model.blocks(slots)[0], {})
        return losses | {"pixels": pixel_loss(drawn, model.in_blocks(images))}

    def step(self, progress: float, until: float) -> None:
        with mixed_precision(self.model.device):
            losses = self._losses()
        self.learners[0].learn(losses, min(1, 1.25 * (1 - progress)))


class StagedMixtureTrainer(StagedTrainer):
    """Trains a mixture whose encoder is SLATE's, by the schedule of the small SLATE."""

    model: Mixture

    def __init__(self, model: Mixture, data: Dataset) -> None:
        assert isinstance(model.encoder, SlateEncoder)
        encoder = model.encoder
        super().__init__(model, encoder.dvae, encoder.slots, encoder.embed, encoder.position, data)
        self.embed = encoder.embedded

    def losses(self, rows: Tensor, tokens: Tensor) -> Losses:
        drawn, _ = self.model.blocks(self.slots_of(self.embed(tokens)))
        images = self.data.images(rows).to(self.model.device)
        return {"mixture": (drawn - self.model.in_blocks(images)).square().sum() / len(rows)}
