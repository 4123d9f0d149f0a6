"""Train one of the family's networks against the clock, and fit what needs no gradient."""

import time
from collections.abc import Callable, Iterable, Sequence

import torch
from torch import Tensor, nn

from slotpaint.model.devices import mixed_precision
from slotpaint.model.families.portraits.geometry import crop_of
from slotpaint.model.families.portraits.network import PortraitModel
from slotpaint.model.families.portraits.reading import look_closely
from slotpaint.model.kmeans import spherical_kmeans
from slotpaint.model.pretrained.dinov2 import Backbone
from slotpaint.model.transforms import fit_similarity
from slotpaint.training.learner import Learner, SoapTrainer
from slotpaint.training.recipes.portraits.views import Collection

PEAK_RATE = 2.5e-3
BATCH = 12
# These are taken however short the time is, as a reader with fewer finds no face.
FEWEST_STEPS = 80
PROJECTED_PICTURES = 32


def collate(examples: Iterable[Sequence[Tensor]], device: torch.device) -> list[Tensor]:
    """Stack each field of some examples into a batch on `device`."""
    return [torch.stack(field).to(device) for field in zip(*examples, strict=True)]


class Fitting(SoapTrainer):
    """Trains one network. The networks share no weights, so each has its own saved state, and any order works."""

    losses: Callable[[], dict[str, Tensor]]
    """Returns the losses of a new batch. It is set only if training is left to do, as preparing batches is slow."""

    def __init__(self, network: nn.Module) -> None:
        self.model = network
        self._learner = Learner(PEAK_RATE, network)
        self.learners = [self._learner]

    def step(self, progress: float, until: float) -> None:
        self.model.train()
        while True:
            with mixed_precision(next(self.model.parameters()).device):
                losses = self.losses()
            self._learner.learn(losses, min(1.6 * (1 - progress), 1))
            if time.monotonic() >= until and self._learner.steps >= FEWEST_STEPS:
                self.model.eval()
                return

    def work_done(self) -> str:
        return f"{self._learner.steps:,} steps in {self.seconds / 60:.0f} minutes"


def fit_queries(model: PortraitModel, features: Tensor) -> None:
    """Set slot attention's queries to the spherical K-means centres of (pictures, width, rows, columns)."""
    attention = model.reader.slot_attention
    features = features.to(attention.mean)
    attention.mean.copy_(features.mean((0, 2, 3)))
    points = attention.centred(features).movedim(1, -1).flatten(0, 2)
    attention.queries.copy_(spherical_kmeans(points, len(attention.queries)))


@torch.no_grad()
def fit_projection(model: PortraitModel, backbone: Backbone, collection: Collection) -> None:
    """Set the model's projection to the directions in which the collection's parts differ most."""
    template, side = collection.template, model.settings.image_size
    means = []
    for person in collection.whole[:PROJECTED_PICTURES]:
        crop = crop_of(fit_similarity(template, person.landmarks), person.picture.shape)
        means.append(look_closely(model.reader, backbone, person.picture, crop, template, side).features)
    model.projection.copy_(torch.linalg.svd(torch.cat(means)).Vh[: model.projection.shape[1]].T)
