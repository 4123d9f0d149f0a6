import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from slotpaint.imaging.framing import Frame
from slotpaint.imaging.masks import mask_images

sides = st.integers(1, 400)


@given(sides, sides)
def test_padding_and_restoring_gives_the_picture_back(width, height):
    picture = Image.fromarray(np.random.default_rng(0).integers(256, size=(height, width, 3), dtype=np.uint8))
    for frame in Frame.candidates(width, height):
        restored = frame.restore(frame.view(picture, frame.side))
        assert restored.size == picture.size
        assert frame.side < max(width, height) or restored.tobytes() == picture.tobytes()


@given(st.integers(1, 5000), st.integers(1, 5000), st.integers(1, 16))
def test_masks_keep_the_shape_and_sum_to_255(width, height, count):
    masks = torch.randn(count, 12, 12, generator=torch.Generator().manual_seed(count)).mul(5).softmax(0)
    for frame in Frame.candidates(width, height):
        images = mask_images(masks, frame, 64)
        assert (sum(np.asarray(image, int) for image in images) == 255).all()
        assert abs(images[0].width - 64 * width / max(width, height)) <= 1
        assert abs(images[0].height - 64 * height / max(width, height)) <= 1


def test_a_square_stays_square():
    picture = Image.new("L", (400, 200))
    picture.paste(255, (150, 50, 250, 150))
    frame = Frame.candidates(400, 200)[0]
    assert frame.view(picture, 80).getbbox() == (30, 30, 50, 50)
    assert frame.cell(0.5, 0.25, 80) == (30, 40)
