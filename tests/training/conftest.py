import pytest
from PIL import Image, ImageDraw


def _figure(number, size=64):
    """A ball above a floor, each in a colour of its own, and the mask of those parts."""
    picture, mask = Image.new("RGB", (size, size), (200, 220, 140 + number % 110)), Image.new("L", (size, size))
    left = size * (0.25 + number % 7 / 60)
    ball, floor = (left, size * 0.15, left + size * 0.4, size * 0.55), (0, size * 0.7, size, size)
    for image, inks in ((picture, [(number * 37 % 256, 30, 60), (20, number * 53 % 160, 200)]), (mask, [1, 2])):
        ImageDraw.Draw(image).ellipse(ball, inks[0])
        ImageDraw.Draw(image).rectangle(floor, inks[1])
    return picture, mask


@pytest.fixture(scope="session")
def figure():
    return _figure


@pytest.fixture(scope="session")
def figures(tmp_path_factory):
    """A folder of 60 pictures."""
    folder = tmp_path_factory.mktemp("sources") / "figures"
    folder.mkdir()
    for number in range(60):
        _figure(number)[0].save(folder / f"{number}.png")
    return folder
