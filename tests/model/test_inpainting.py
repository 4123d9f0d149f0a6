"""Filling holes, by PatchMatch and by a stand-in for LaMa."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from slotpaint.errors import Unavailable
from slotpaint.model.filters import despeckled
from slotpaint.model.inpainting.inpainter import load_inpainter

CPU = torch.device("cpu")
RED = (220, 20, 20)


def scene(side, radius):
    """A grainy sky over a grainy field, the same with a red disc on the horizon, and the disc."""
    y, x = np.ogrid[:side, :side]
    plain = np.where((y < side // 2)[..., None], (120, 160, 220), (70, 130, 60))
    truth = (plain + np.random.default_rng(0).normal(0, 8, (side, side, 1))).astype(np.uint8)
    hole = np.hypot(x - side // 2, y - side // 2) < radius
    return truth, np.where(hole[..., None], np.uint8(RED), truth), hole


@pytest.mark.parametrize(("side", "radius"), [(120, 20), (1500, 250)])
def test_a_fill_of_any_size_carries_on_the_horizon_and_has_the_grain(side, radius):
    truth, picture, hole = scene(side, radius)
    filled = load_inpainter(CPU)(picture, hole, np.zeros_like(hole), 0)
    assert np.array_equal(filled[~hole], picture[~hole])
    assert ((filled[..., 2] > 140) == (truth[..., 2] > 140))[hole].mean() > 0.93
    field = hole & (np.arange(side)[:, None] > side // 2 + radius // 3)
    assert filled[field, 1].std() == pytest.approx(truth[field, 1].std(), rel=0.35)


def test_a_seed_chooses_the_fill_and_nothing_is_copied_from_what_is_avoided():
    _, picture, hole = scene(120, 20)
    avoided = np.zeros_like(hole)
    avoided[45:75, 80:] = True
    picture[avoided] = RED
    first, again, other = (load_inpainter(CPU)(picture, hole, avoided, seed) for seed in (1, 1, 2**40 + 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    assert first[hole, 0].max() < 180


@given(st.integers(1, 30), st.integers(1, 30), st.floats(0, 1), st.floats(0, 1))
def test_any_hole_in_any_picture_is_filled_without_its_own_colour(height, width, holed, unusable):
    rng = np.random.default_rng(0)
    hole, avoided = (rng.random((height, width)) <= share for share in (holed, unusable))
    picture = np.where(hole[..., None], np.uint8(RED), np.uint8(90))
    picture[avoided & ~hole] = 30
    filled = load_inpainter(CPU)(picture, hole, avoided, 0)
    assert filled.dtype == np.uint8 and np.array_equal(filled[~hole], picture[~hole]) and (filled[..., 0] < 150).all()


class MeanColour(torch.nn.Module):
    """It has LaMa's interface, and paints the mean of what is known."""

    def forward(self, image, mask):
        assert image.shape[2] % 8 == 0 and image.shape[3] % 8 == 0 and image.max() <= 1
        mean = (image * (1 - mask)).sum((2, 3), keepdim=True) / (1 - mask).sum()
        return image * (1 - mask) + mean * mask


@pytest.mark.parametrize("side", [61, 900])
def test_the_environment_names_a_lama_file(tmp_path, monkeypatch, side):
    torch.jit.script(MeanColour()).save(tmp_path / "lama.pt")
    monkeypatch.setenv("SLOTPAINT_LAMA", str(tmp_path / "lama.pt"))
    _, picture, hole = scene(side, side // 6)
    filled = load_inpainter(CPU)(picture, hole, np.zeros_like(hole), 1)
    assert np.array_equal(filled[~hole], picture[~hole])
    top = hole & (np.arange(side)[:, None] < side // 2)
    assert filled[top].mean(0) == pytest.approx(picture[~hole].mean(0), abs=12)


@pytest.mark.parametrize("content", [None, b"no network"])
def test_a_bad_lama_file_is_named(tmp_path, monkeypatch, content):
    if content:
        (tmp_path / "lama.pt").write_bytes(content)
    monkeypatch.setenv("SLOTPAINT_LAMA", str(tmp_path / "lama.pt"))
    with pytest.raises(Unavailable, match=r"SLOTPAINT_LAMA names .*lama\.pt"):
        load_inpainter(CPU)


def test_specks_and_pinholes_go_and_a_true_hole_stays():
    clean = np.zeros((80, 80), bool)
    clean[10:70, 10:70] = True
    clean[30:50, 30:50] = False
    dirty = clean.copy()
    dirty[2, 2], dirty[15, 15] = True, False
    assert np.array_equal(despeckled(dirty), clean)
    assert despeckled(dirty, [(2, 2)])[2, 2]
