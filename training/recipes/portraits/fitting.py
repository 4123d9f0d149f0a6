"""Batches for the family's networks, and what is fitted to a collection with no gradient."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from slotpaint.model.families.portraits.geometry import crop_of
from slotpaint.model.families.portraits.network import PortraitModel
from slotpaint.model.families.portraits.reading import look_closely
from slotpaint.model.kmeans import spherical_kmeans
from slotpaint.model.pretrained.dinov2 import Backbone
from slotpaint.model.transforms import fit_similarity
from slotpaint.training.recipes.portraits.views import Collection

BATCH = 12
PROJECTED_PICTURES = 32


def collate(examples: Iterable[Sequence[Tensor]], device: torch.device) -> list[Tensor]:
    """Stack each field of some examples into a batch on `device`."""
    return [torch.stack(field).to(device) for field in zip(*examples, strict=True)]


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
