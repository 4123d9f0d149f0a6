"""The frame in requests, replies and recipes, and the model that fits."""

import pytest
from PIL import Image, ImageOps

from slotpaint.folders import SHIPPED

HAIR = {"concept": "hair"}
FRAME = [0.125, 0.25, 0.875, 1]


@pytest.fixture(scope="module")
def roomy(kit):
    """An avatar of 300 px, which `FRAME` holds."""
    return ImageOps.expand(avatar := kit.avatar(300), (50, 100, 50, 0), avatar.getpixel((0, 0)))


def test_an_export_is_restored_in_its_frame_and_read_afresh_in_another(post, kit, roomy):
    opened = post("/open", image=kit.base64(roomy))
    assert opened["frame"] == pytest.approx(FRAME, abs=0.006) and not (opened["unfamiliar"] or opened["warnings"])
    base = {"image": kit.base64(roomy), "frame": FRAME, "slots": opened["slots"]}
    export = post("/compose", slots=[HAIR, *opened["slots"][::2], opened["slots"][3]], base=base, recipe=True)
    for given in ({}, {"frame": FRAME}):
        again = post("/open", image=export["image"], **given)
        assert (again["restored"], again["frame"], again["slots"][0]["id"]) == (True, FRAME, export["slots"][0]["id"])
    wrong = post("/open", image=export["image"], frame=[0, 0, 1, 1])
    assert (wrong["restored"], wrong["unfamiliar"], wrong["suggested_model"]) == (False, True, None)
    assert "set its frame" in wrong["warnings"][0]


def test_without_preserve_a_result_has_the_pictures_size_and_framing(post, kit, roomy):
    picture = {"image": kit.base64(roomy), "frame": FRAME}
    swapped = post("/replace_slot", **picture, target=HAIR, replacement=picture | HAIR, preserve=False)
    drawn = kit.decoded(swapped["image"])
    assert drawn.size == roomy.size and drawn.tobytes() != roomy.tobytes() and kit.psnr(drawn, roomy) > 33
    assert post("/compose", slots=swapped["slots"], base=picture, preserve=False)["image"] == swapped["image"]


def test_the_other_routes_read_the_frame_too(post, kit, roomy):
    """Only the given frame makes this picture unfamiliar."""
    picture = {"image": kit.base64(roomy), "frame": [0, 0, 1, 1]}
    for path, more in {
        "/decompose": {},
        "/select": {"target": {"index": 0}},
        "/variations": {"target": None, "replacements": [HAIR]},
    }.items():
        reply = post(path, **picture, **more)
        assert reply["frame"] == picture["frame"] and "unlike" in reply["warnings"][0]
    assert post("/compose", slots=[HAIR | {"frame": FRAME}])["warnings"][0].startswith("`frame` had no effect")


def test_a_bad_frame_is_named(client, kit):
    donor = {"image": kit.base64(kit.avatar(96)), "frame": [10, 10, 90, 90]} | HAIR
    assert (
        client.post("/compose", json={"slots": [donor]}).json()["detail"].startswith("slots[0].frame: it lies outside")
    )


def test_the_model_that_fits_is_offered(post, kit):
    reply = post("/open", model="shapes", image=kit.base64(Image.open(SHIPPED / "stacks" / "samples" / "1.png")))
    assert (reply["unfamiliar"], reply["suggested_model"]) == (True, "stacks")
    assert "`stacks`" in reply["warnings"][0] and "slotpaint train" not in reply["warnings"][0]
