"""Our passes through SAM's layers, against the library's own."""

import json

import pytest
import torch
import transformers

from slotpaint.imaging.pictures import to_tensor
from slotpaint.model.pretrained.dinov2 import IMAGENET_MEAN, IMAGENET_STD
from slotpaint.model.pretrained.downloads import SAM2, backbone_folder
from slotpaint.model.pretrained.sam2 import Sam

# The windows of the last two stages need padding at this size, as they do at 512 px.
SIDE = 256


def load_network(folder):
    # The repository describes the video model, of which this is the part for still pictures.
    config = transformers.Sam2Config.from_dict(
        json.loads((folder / "config.json").read_bytes()) | {"model_type": "sam2"}
    )
    config.prompt_encoder_config.image_size = SIDE
    config.vision_config.backbone_feature_sizes = [[SIDE // step] * 2 for step in (4, 8, 16)]
    config.mask_decoder_config.dynamic_multimask_via_stability = False
    return transformers.Sam2Model.from_pretrained(folder, config=config).eval().requires_grad_(False)


@pytest.fixture(scope="module")
def both(kit):
    """Ours and the library's in float32, each with its embedding of one picture."""
    image = to_tensor(kit.toys("ball", "block", size=(SIDE, SIDE))[0])
    ours = Sam(backbone_folder(SAM2), torch.device("cpu"), torch.float32)
    theirs = load_network(backbone_folder(SAM2))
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
    torch.testing.assert_close(outlines.logits[:, :3], expected.pred_masks[0], atol=2e-3, rtol=0)
    torch.testing.assert_close(outlines.quality[:, :3], expected.iou_scores[0], atol=1e-4, rtol=0)


def test_the_single_answer_to_an_earlier_mask_equals_that_of_transformers(both):
    ours, embedding, theirs, their_embedding = both
    points, labels = torch.tensor([[(0.1, 0.4), (0.4, 0.8)]]), torch.tensor([[2, 3]])
    earlier = ours.outline(embedding, points, labels).logits[:, 3].clone()
    expected = theirs(
        input_points=points[None] * SIDE - 0.5,
        input_labels=labels[None],
        input_masks=earlier[None],
        image_embeddings=their_embedding,
        multimask_output=False,
    )
    logits = ours.outline(embedding, points, labels, earlier).logits
    torch.testing.assert_close(logits[:, 3:], expected.pred_masks[0], atol=2e-3, rtol=0)
