import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from slotpaint.imaging.windows import CLEAR, find_windows

margins = st.integers(3, 60)


@given(margins, margins, st.integers(90, 200), st.sampled_from([0, 0.2, 0.5]), st.sampled_from([CLEAR, (9, 9, 9, 255)]))
def test_a_window_is_measured_and_an_edit_stays_within_it(left, top, side, roundness, matte):
    def through_window(colour):
        picture = Image.new("RGBA", (left + side + 7, top + side), matte)
        box = (left, top, left + side - 1, top + side - 1)
        ImageDraw.Draw(picture).rounded_rectangle(box, round(roundness * side), colour)
        return picture

    old, new = through_window("gold"), through_window("navy")
    window = next(window for window in find_windows(old) if window.matte == matte)
    assert window.box == pytest.approx((left, top, left + side, top + side), abs=1)
    assert window.radius == pytest.approx(roundness * side, abs=2.5)
    assert window.unmatted(old, 2).getcolors() == [(old.width * old.height, (255, 215, 0, 255))]
    edited = window.around(Image.new("RGBA", old.size, "navy"), old, Image.new("L", old.size, 255))
    a, b = (np.asarray(picture.convert("RGBa"), int) for picture in (edited, new))
    assert not (np.abs(a - b).max(-1) > 1)[np.abs(window.depth(old.size)) > 1.5].any()
    assert not (np.asarray(edited) == (255, 215, 0, 255)).all(-1).any()
