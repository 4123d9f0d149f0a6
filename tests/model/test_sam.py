"""Our passes through SAM's layers, against the library's own."""

import pytest
import torch

from slotpaint.imaging.pictures import to_tensor
from slotpaint.model.pretrained.dinov2 import IMAGENET_MEAN, IMAGENET_STD
from slotpaint.model.pretrained.downloads import SAM2, backbone_folder
from slotpaint.model.pretrained.sam2 import Sam, load_network

# The windows of the last two stages need padding at this size, as they do at 512 px.
SIDE = 256


@pytest.fixture(scope="module")
def both(kit):
    """Ours and the library's in float32, each with its embedding of one picture."""
    image = to_tensor(kit.toys("ball", "block", size=(SIDE, SIDE))[0])
    ours = Sam(backbone_folder(SAM2), torch.device("cpu"), SIDE, torch.float32)
    theirs = load_network(backbone_folder(SAM2), SIDE)
    return ours, ours.embed(image), theirs, theirs.get_image_embeddings(((image - IMAGENET_MEAN) / IMAGENET_STD)[None])


@pytest.mark.parametrize(
    ("points", "labels"),
    [
        ([[(0.2, 0.6)]], [[1]]),
        ([[(0.2, 0.6)], [(0.5, 0.35)], [(0.9, 0.1)]], [[1], [1], [1]]),
        ([[(0.4, 0.2), (0.6, 0.5), (0.2, 0.6)]], [[2, 3, 0]]),
    ],
)
def test_outlines_equal_those_of_transformers(both, points, labels):
    ours, embedding, theirs, their_embedding = both
    points, labels = torch.tensor(points), torch.tensor(labels)
    expected = theirs(
        input_points=points[None] * SIDE - 0.5, input_labels=labels[None], image_embeddings=their_embedding
    )
    outlines = ours.outline(embedding, points, labels)
    torch.testing.assert_close(outlines.logits, expected.pred_masks[0], atol=2e-3, rtol=0)
    torch.testing.assert_close(outlines.quality, expected.iou_scores[0], atol=1e-4, rtol=0)
