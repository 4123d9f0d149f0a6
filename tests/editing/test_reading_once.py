"""A preview reads and draws only what is new since the last one."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

from slotpaint import Framed, FromConcept, FromPicture
from slotpaint.imaging.pictures import png_bytes


@pytest.fixture
def counted(studio):
    """Lists that grow by each picture that the encoder reads, and by each that the painter draws."""
    read, drawn = [], []
    with (
        studio.model.encoder.register_forward_pre_hook(lambda _, inputs: read.extend(inputs[0])),
        studio.model.painter.register_forward_pre_hook(lambda _, inputs: drawn.extend(inputs[0])),
    ):
        yield read, drawn


def test_a_second_preview_reads_nothing_and_draws_only_the_edit(studio, kit, counted):
    read, drawn = counted
    picture, donor = png_bytes(kit.avatar(301)), png_bytes(kit.avatar(302, topVariant="fro"))
    first = studio.replace(picture, "hair", FromPicture(donor, "hair"))
    assert len(read) == 2
    drawn.clear()
    studio.replace(picture, "clothes", FromPicture(donor, "clothes"))
    assert (len(read), len(drawn)) == (2, 1)
    assert studio.replace(picture, "hair", FromPicture(donor, "hair")).image == first.image


def test_previews_that_come_together_share_one_reading(studio, kit, counted):
    picture = kit.avatar(303)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda seed: studio.replace(picture, "hair", FromConcept("hair"), seed=seed), range(4)))
    assert len(counted[0]) == 1


def test_another_pixel_or_frame_is_read_anew(studio, kit, counted):
    picture = kit.avatar(304)
    studio.open(picture)
    picture.putpixel((150, 150), (1, 2, 3))
    assert studio.open(picture).image.getpixel((150, 150)) == (1, 2, 3)
    assert len(counted[0]) == 2
    assert studio.open(Framed(picture, (0.25, 0.25, 0.75, 0.75))).frame == (0.25, 0.25, 0.75, 0.75)


def test_a_remembered_reading_holds_no_picture_and_warns_again(studio, kit):
    picture, whole = kit.avatar().rotate(180), (0, 0, 1, 1)
    assert studio.finder.read(picture, whole).picture is picture
    assert studio.open(Framed(picture, whole)).warnings == studio.open(Framed(picture, whole)).warnings != []
    held = weakref.ref(picture)
    del picture
    gc.collect()
    assert held() is None


def test_selecting_decodes_its_file_once(studio, kit, monkeypatch):
    picture, opened, open_file = kit.avatar(), [], Image.open
    monkeypatch.setattr(Image, "open", lambda *given, **named: opened.append(1) or open_file(*given, **named))
    selected = studio.select(png_bytes(picture), "hair")
    assert len(opened) == 1
    assert selected.image.tobytes() == picture.tobytes() and [slot.concept for slot in selected.slots] == ["hair"]
