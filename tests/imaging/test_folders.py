"""Folders as people keep them: with links, systems' thumbnails, and masks among the pictures."""

from pathlib import PurePosixPath

import numpy as np
import pytest
from PIL import Image, ImageFilter

from slotpaint.folders import SHIPPED
from slotpaint.imaging.exclusions import named_as_masks
from slotpaint.imaging.files import pictures_in, training_pictures_in


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def names(files, folder):
    return [file.relative_to(folder).as_posix() for file in files]


def test_links_are_followed_once_and_never_upwards(tmp_path, capsys):
    touch(tmp_path, "mine/1.png", "mine/z/2.png", "disk/trip/3.png", "disk/private.png", "private.png")
    links = {"mine/a": "mine/z", "mine/trip": "disk/trip", "mine/twice": "disk/trip", "mine/z/loop": "mine"}
    links |= {"mine/up": ".", "disk/trip/up": "disk", "mine/self": "mine/self", "mine/unplugged": "gone"}
    for link, target in (links | {"shortcut": "mine"}).items():
        (tmp_path / link).symlink_to(tmp_path / target)
    for folder in (tmp_path / "mine", tmp_path / "shortcut"):
        assert names(pictures_in(folder), folder) == ["1.png", "trip/3.png", "z/2.png"]
    assert "unplugged: it is a link to something that is not there" in capsys.readouterr().err


def test_thumbnails_and_masks_are_left_out_and_counted(tmp_path, capsys):
    thumbnails = ["@eaDir/7.png/SYNOPHOTO_THUMB_M.jpg", "a/@eaDir/8.jpg/SYNOPHOTO_THUMB_S.jpg", ".thumbnails/9.png"]
    touch(tmp_path, "7.png", "7-masklabel.png", "a/8.jpg", "._7.png", "__MACOSX/7.png", *thumbnails)
    Image.new("L", (8, 8)).save(tmp_path / "7-masklabel.png")
    assert names(training_pictures_in(tmp_path), tmp_path) == ["7.png", "a/8.jpg"]
    said = capsys.readouterr().err
    assert "3 files, such as" in said and "1 file, such as 7-masklabel.png, which is the mask" in said
    assert names(pictures_in(tmp_path), tmp_path) == ["7-masklabel.png", "7.png", "a/8.jpg"]


@pytest.mark.parametrize(
    ("other", "is_mask"),
    [
        *((f"images/{name}", True) for name in ("a7_MASK.jpg", "a7.jpg.mask.png", "a7_mask_02.png", "mask_a7.png")),
        *((name, True) for name in ("images/a7_labelIds.png", "masks/a7.jpg", "images/Labels/a7_seg.png")),
        *((f"images/{name}", False) for name in ("b8-mask.png", "a7-masked.png", "a7-2.png", "mask.png", "a7.png")),
        *((name, False) for name in ("other/a7-mask.png", "masks/b8.png")),
    ],
)
def test_a_mask_is_suspected_by_its_name_and_its_picture(other, is_mask):
    found = named_as_masks([PurePosixPath("images/A7.jpg"), PurePosixPath(other)])
    assert list(map(str, found)) == [other] * is_mask


def test_only_its_pixels_make_a_file_a_mask(tmp_path, kit):
    photograph = Image.open(min(SHIPPED.glob("photos/objects/*.jpg"))).resize((320, 240))
    outline = Image.fromarray(kit.toys("ball")[1]["ball"]).convert("L")
    pictures = {
        "a.jpg": photograph,
        "a-gt.jpg": photograph,
        "a_label.jpg": photograph.convert("L"),
        "a-matte.png": kit.avatar(),
        "a-alpha.png": kit.avatar().convert("L"),
        "masks/a.png": photograph,
    }
    masks = {
        "a-mask.jpg": outline,
        "a_matte.png": outline.filter(ImageFilter.GaussianBlur(6)),
        "a-seg.png": photograph.quantize(9),
        "a-depth.png": Image.fromarray(np.asarray(Image.radial_gradient("L"), np.uint16) * 200),
        "labels/a.png": outline.point(lambda level: level // 100),
    }
    touch(tmp_path, *pictures, *masks)
    for name, picture in (pictures | masks).items():
        picture.save(tmp_path / name)
    assert set(names(training_pictures_in(tmp_path), tmp_path)) == pictures.keys()
