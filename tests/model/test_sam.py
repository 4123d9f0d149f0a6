"""Our use of SAM's layers, against the library's own forward pass."""

import pytest
import torch

from slotpaint.imaging.pictures import to_tensor
from slotpaint.model.pretrained import sam2
from slotpaint.model.pretrained.downloads import SAM2, backbone_folder


@pytest.mark.parametrize(
    ("points", "labels"),
    [
        ([[(0.2, 0.6)]], [[1]]),
        ([[(0.2, 0.6)], [(0.5, 0.35)], [(0.9, 0.1)]], [[1], [1], [1]]),
        ([[(0.4, 0.2), (0.6, 0.5), (0.2, 0.6)]], [[2, 3, 0]]),
    ],
)
def test_outlines_equal_those_of_transformers(kit, monkeypatch, points, labels):
    monkeypatch.setattr(sam2, "has_bfloat16", lambda device: False)
    sam = sam2.Sam(backbone_folder(SAM2), torch.device("cpu"), side=256)
    embedding = sam.embed(to_tensor(kit.toys("ball", "block", size=(256, 256))[0]))
    points, labels = torch.tensor(points), torch.tensor(labels)
    with torch.inference_mode():
        expected = sam._network(
            input_points=points[None] * 256 - 0.5, input_labels=labels[None], image_embeddings=embedding
        )
    outlines = sam.outline(embedding, points, labels)
    torch.testing.assert_close(outlines.logits, expected.pred_masks[0], atol=1e-3, rtol=0)
    torch.testing.assert_close(outlines.quality, expected.iou_scores[0], atol=1e-4, rtol=0)
