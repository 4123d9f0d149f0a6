"""Every form that a picture can take in Python gives the same pixels, and an unclear one is refused."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from slotpaint import InputError, TooLarge, grid
from slotpaint.imaging.inputs import as_picture

RANGES = {
    "bytes": lambda levels: levels,
    "integers": lambda levels: levels.astype(np.int64),
    "16 bits": lambda levels: levels.astype(np.uint16) * 257,
    "fractions": lambda levels: levels / 255,
    "half floats": lambda levels: (levels / 255).astype(np.float16),
    "floats to 255": lambda levels: levels.astype(np.float32),
}


@pytest.mark.parametrize("scaled", RANGES.values(), ids=RANGES)
@given(st.integers(5, 9), st.integers(5, 9), st.sampled_from([1, 3, 4]), st.tuples(*[st.booleans()] * 3))
def test_arrays_and_tensors_give_their_pixels(scaled, height, width, bands, choices):
    bands_first, batched, as_tensor = choices
    levels = np.random.default_rng(height * width).integers(0, 256, (height, width, bands), np.uint8)
    array = np.moveaxis(scaled(levels), -1, 0) if bands_first else scaled(levels)
    array = array[None] if batched else array
    picture = as_picture(torch.from_numpy(array) if as_tensor else array)
    assert np.array_equal(picture, levels.repeat(3, -1) if bands == 1 else levels)


def test_files_and_unusual_arrays_give_their_pixels(kit, tmp_path):
    white = Image.new("RGB", (7, 5), "white")
    white.save(path := tmp_path / "white.png")
    data = kit.saved(white)
    tracked = torch.ones(3, 5, 7, dtype=torch.bfloat16, requires_grad=True)
    for form in (path, str(path), data, bytearray(data), np.ones((5, 7), bool), np.full((5, 7), 1.02), tracked):
        assert np.array_equal(as_picture(form), white)


@pytest.mark.parametrize(
    ("picture", "cause"),
    [
        (np.zeros((3, 8, 4)), "first or last"),
        (np.zeros((8, 8, 5)), "1, 3 or 4 bands"),
        (np.zeros(8), "1, 3 or 4 bands"),
        (np.zeros((2, 8, 8, 3)), "is a batch"),
        (np.zeros((0, 8, 3)), "no pixels"),
        (np.linspace(-1, 1, 64).reshape(8, 8), r"\(image \+ 1\) / 2"),
        (np.full((8, 8), 2.6), "normalisation"),
        (np.full((8, 8), 300), "0 to 255"),
        (np.full((8, 8), np.nan), "NaN"),
        (np.full((8, 8), "a"), "real numbers"),
        ("no/such.png", "cannot read the file 'no/such.png'"),
        pytest.param("a\0" * 5000, "^.{0,300}$", id="long text"),
        (b"text", "not a PNG"),
        (None, "not NoneType"),
    ],
)
def test_an_unclear_picture_is_refused(picture, cause):
    with pytest.raises(InputError, match=cause):
        as_picture(picture)


def test_a_huge_array_is_refused_before_it_is_copied():
    with pytest.raises(TooLarge):
        as_picture(np.broadcast_to(0.5, (10**6, 10**6, 3)))


def test_a_grid_keeps_the_order_and_the_shapes():
    colours = [(255, 0, 0), (0, 255, 0), (0, 0, 255)]
    sheet = grid([np.full((10, 20, 3), colour, np.uint8) for colour in colours], size=40)
    assert sheet.size == (84, 44)
    assert [sheet.getpixel(point) for point in [(20, 10), (64, 10), (20, 34), (64, 34)]] == [*colours, (255, 255, 255)]
    with pytest.raises(InputError, match="columns: must be a whole number"):
        grid([sheet], columns=1.5)
