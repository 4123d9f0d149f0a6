"""Train the paper's dVAE alone, in minutes, with the paper's loss."""

import math

import torch
from torch import Tensor

from slotpaint.model.devices import mixed_precision
from slotpaint.model.kmeans import kmeans
from slotpaint.model.nn.dvae import DiscreteVae
from slotpaint.training.data.dataset import Dataset
from slotpaint.training.learner import Learner

BATCH = 4
RATE = 4e-3
# At the decoder's rate, a few codes take every patch and the others never recover.
ENCODER_SHARE = 0.1
TAU_START = 0.5
TAU_END = 0.1
COOLED_BY = 0.7
CLUSTERED_PICTURES = 96
CLUSTERING_ROUNDS = 4
SHARPNESS = 2


def _far_apart(points: Tensor, count: int) -> Tensor:
    """Choose points that are far from each other, so that a common flat colour does not get many codes."""
    chosen = []
    gaps = points.new_full((len(points),), 1e6)
    for _ in range(count):
        chosen.append(points[(gaps.square() + 1e-12).multinomial(1)])
        gaps = gaps.minimum((points - chosen[-1]).square().sum(1))
    return torch.cat(chosen)


class TokenizerLearner(Learner):
    """Trains a dVAE on the squared error of pictures that are drawn from Gumbel-softmax samples."""

    def __init__(self, dvae: DiscreteVae, data: Dataset) -> None:
        super().__init__(RATE, dvae.encoder, dvae.decoder, weight_decay=0)
        self.dvae = dvae
        self.data = data

    def _images(self, count: int) -> Tensor:
        return self.data.images(self.data.draw_rows(count)).to(self.parameters[0].device)

    @torch.no_grad()
    def _spread_codes(self) -> None:
        """Start each code's logit as the nearness to a k-means centre of the features, so that every code is used."""
        weight, bias = self.dvae.encoder[-1].parameters()
        features = self.dvae.encoder[:-1](self._images(CLUSTERED_PICTURES)).movedim(1, -1).flatten(0, 2)
        centres = kmeans(features, _far_apart(features, len(bias)), lambda a, b: -torch.cdist(a, b), CLUSTERING_ROUNDS)
        distances = torch.cdist(features, centres).amin(1)
        sharpness = SHARPNESS / distances.square().mean().clamp_min(0.01)
        weight[:, :, 0, 0] = 2 * sharpness * centres
        bias[:] = -sharpness * centres.square().sum(1)

    def step(self, progress: float) -> None:
        """Learn from one batch. `progress` runs from 0 to 1."""
        if not self.steps:
            self._spread_codes()
        tau = TAU_END + (TAU_START - TAU_END) * (1 + math.cos(math.pi * min(1, progress / COOLED_BY))) / 2
        images = self._images(BATCH)
        with mixed_precision(images.device):
            features = self.dvae.encoder[:-1](images)
        # The logits are differences of large numbers, which bfloat16 would lose.
        logits = self.dvae.encoder[-1](features.float()).movedim(1, -1)
        gumbel = -(-torch.rand_like(logits).clamp_min(1e-20).log()).log()
        with mixed_precision(images.device):
            drawn = self.dvae.decoder(((logits + gumbel) / tau).softmax(-1).movedim(-1, 1))
        share = min(1, 2 * (1 - progress))
        self.learn({"pixels": (drawn.float() - images).square().sum() / BATCH}, [ENCODER_SHARE * share, share])
