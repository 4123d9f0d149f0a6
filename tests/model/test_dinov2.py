"""Our pass through DINOv2, against that of `transformers`, with each set of kernels that a device may get."""

import pytest
import torch
import transformers

from slotpaint.imaging.pictures import to_tensor
from slotpaint.model.pretrained import kernels
from slotpaint.model.pretrained.dinov2 import IMAGENET_MEAN, IMAGENET_STD, Backbone
from slotpaint.model.pretrained.downloads import DINOV2, backbone_folder


@pytest.fixture(scope="module")
def example(kit):
    """Two pictures of 5 by 7 patches, and their features."""
    images = torch.stack([to_tensor(kit.toys(toy, size=(98, 70))[0]) for toy in ("ball", "block")])
    network = transformers.Dinov2Model.from_pretrained(backbone_folder(DINOV2)).requires_grad_(False)
    return images, network((images - IMAGENET_MEAN) / IMAGENET_STD).last_hidden_state[:, 1:].mT.unflatten(2, (5, 7))


@pytest.mark.parametrize(("dtype", "most_error"), [(torch.float32, 1e-4), (torch.bfloat16, 0.03)])
@pytest.mark.parametrize("onednn", [True, False])
def test_features_equal_those_of_transformers(example, monkeypatch, dtype, most_error, onednn):
    device = torch.device("cpu")
    if not onednn:
        monkeypatch.setattr(kernels, "has_onednn", lambda device: False)
    elif dtype not in (torch.float32, kernels.fastest_dtype(device)):
        pytest.skip("this processor has no bfloat16")
    # The heads then attend in groups of five, five and two.
    monkeypatch.setattr(kernels, "MOST_SCORES", 5 * 36**2)
    images, expected = example
    features = Backbone(backbone_folder(DINOV2), device, dtype)(images)
    assert features.dtype == torch.float32
    assert (features - expected).norm() < most_error * expected.norm()
