"""What is fitted to a collection's features with no gradient: slot attention's queries, and the vectors' axes."""

import torch
from torch import Tensor

from slotpaint.model.families.portraits.geometry import crop_of
from slotpaint.model.families.portraits.network import PortraitModel
from slotpaint.model.families.portraits.reader import SlotAttention
from slotpaint.model.families.portraits.reading import look_closely
from slotpaint.model.kmeans import spherical_kmeans
from slotpaint.model.pretrained.dinov2 import Backbone
from slotpaint.model.transforms import fit_similarity
from slotpaint.training.recipes.portraits.views import Collection

PROJECTED_PICTURES = 32


def fit_queries(attention: SlotAttention, features: Tensor) -> None:
    """Set the queries to the best of a few runs of spherical K-means on (pictures, width, rows, columns)."""
    features = features.to(attention.mean)
    attention.mean.copy_(features.mean((0, 2, 3)))
    points = attention.centred(features).movedim(1, -1).flatten(0, 2)
    attention.queries.copy_(spherical_kmeans(points, len(attention.queries)))


def fit_projection(model: PortraitModel, backbone: Backbone, collection: Collection) -> None:
    """Set the model's projection to the directions in which the collection's parts differ most."""
    side = model.settings.image_size
    means = []
    for person in collection.whole[:PROJECTED_PICTURES]:
        subject_crop = crop_of(fit_similarity(collection.template, person.landmarks), person.picture.shape)
        with torch.no_grad():
            means.append(
                look_closely(model.reader, backbone, person.picture, subject_crop, collection.template, side).features
            )
    directions = torch.linalg.svd(torch.cat(means)).Vh
    model.projection.copy_(directions[: model.projection.shape[1]].T)
