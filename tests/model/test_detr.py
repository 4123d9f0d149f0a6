"""Our pass through DETR's layers, against the library's own."""

import json
import re

import torch
import transformers
from safetensors.torch import load_file

from slotpaint.folders import SHIPPED
from slotpaint.imaging.files import read_file
from slotpaint.imaging.pictures import to_tensor
from slotpaint.model.pretrained.detr import CATEGORIES, Detector
from slotpaint.model.pretrained.dinov2 import IMAGENET_MEAN, IMAGENET_STD
from slotpaint.model.pretrained.downloads import DETR, backbone_folder

# The checkpoint has timm's names for its backbone, and the library's own ResNet has others.
RENAMES = {
    r"conv_encoder\.model\.conv1": "model.embedder.embedder.convolution",
    r"conv_encoder\.model\.bn1": "model.embedder.embedder.normalization",
    r"conv_encoder\.model\.layer(\d)\.(\d)": lambda found: (
        f"model.encoder.stages.{int(found[1]) - 1}.layers.{found[2]}"
    ),
    r"\.conv(\d)\.": lambda found: f".layer.{int(found[1]) - 1}.convolution.",
    r"\.bn(\d)\.": lambda found: f".layer.{int(found[1]) - 1}.normalization.",
    r"downsample\.0": "shortcut.convolution",
    r"downsample\.1": "shortcut.normalization",
    r"out_proj": "o_proj",
    r"\.(fc\d)\.": r".mlp.\1.",
}


def renamed(name):
    for old, new in RENAMES.items():
        name = re.sub(old, new, name)
    return name


@torch.no_grad()
def test_boxes_and_categories_equal_those_of_transformers():
    folder = backbone_folder(DETR)
    settings = json.loads((folder / "config.json").read_bytes())
    del settings["backbone"]
    config = transformers.DetrConfig(**settings, backbone_config=transformers.ResNetConfig(out_features=["stage4"]))
    theirs = transformers.DetrForObjectDetection(config).eval()
    stored = load_file(folder / "model.safetensors")
    theirs.load_state_dict({renamed(name): tensor for name, tensor in stored.items() if "num_batches" not in name})
    image = to_tensor(read_file(SHIPPED / "photos" / "samples" / "2.webp").resize((288, 192)))
    expected = theirs(((image - IMAGENET_MEAN) / IMAGENET_STD)[None])
    centres, sizes = expected.pred_boxes[0].chunk(2, -1)

    boxes, probabilities = Detector(folder, torch.device("cpu"), torch.float32)(image)
    torch.testing.assert_close(probabilities, expected.logits[0].softmax(-1)[:, :-1], atol=2e-3, rtol=0)
    corners = torch.cat([centres - sizes / 2, centres + sizes / 2], -1).clamp(0, 1)
    torch.testing.assert_close(boxes, corners, atol=2e-3, rtol=0)
    assert sum(map(bool, CATEGORIES)) == 80
    assert all(config.id2label[label] == name for label, name in enumerate(CATEGORIES) if name)
