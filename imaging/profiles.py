"""ICC profiles of the two wide colour spaces that cameras name without embedding a profile."""

from pathlib import Path

DISPLAY_P3 = Path(__file__).with_name("display-p3.icc").read_bytes()
ADOBE_RGB = Path(__file__).with_name("adobe-rgb.icc").read_bytes()
