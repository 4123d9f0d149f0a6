import numpy as np
import pytest
from PIL import Image

from slotpaint import FromConcept, FromPicture, InputError, Selector, Slot
from slotpaint.training.synthetic import avatars

PARTS = {
    "hair": {"topVariant": "bigHair", "hairColor": "#c93305"},
    "face": {"skinColor": "#ae5d29", "eyesVariant": "hearts", "eyebrowsVariant": "angry", "mouthVariant": "sad"},
    "clothes": {"clothesVariant": "overall", "clothesColor": "#ff5c5c"},
    "background": {"backgroundColor": "#ffd5dc"},
}
EVERYTHING = {key: value for options in PARTS.values() for key, value in options.items()}


def test_slots_alone_redraw_unseen_avatars(studio, kit):
    pictures = [avatars.render(kit.random_options(seed), 288) for seed in range(16)]
    results = [studio.decompose(picture) for picture in pictures]
    assert np.mean([kit.psnr(r.image, p) for r, p in zip(results, pictures, strict=True)]) > 32
    assert not any(result.warnings for result in results)


@pytest.mark.parametrize("preserve", [False, True])
@pytest.mark.parametrize("part", PARTS)
def test_a_swap_moves_one_part(studio, kit, part, preserve):
    result = studio.replace(kit.avatar(), part, FromPicture(kit.avatar(**EVERYTHING), part), preserve=preserve)
    score = kit.psnr(result.image, kit.avatar(**PARTS[part]))
    assert score > 32
    for left_behind in PARTS[part]:
        near_miss = {key: value for key, value in PARTS[part].items() if key != left_behind}
        assert score > kit.psnr(result.image, kit.avatar(**near_miss))


@pytest.mark.parametrize("part", avatars.PARTS)
def test_removing_a_part_draws_the_avatar_without_it(studio, kit, part):
    result = studio.replace(kit.avatar(), part, None, preserve=False)
    assert kit.psnr(result.image, kit.avatar(**avatars.ABSENT[part])) > 30


@pytest.mark.parametrize("part", avatars.PARTS)
def test_one_part_alone_is_drawn_on_a_mannequin(studio, kit, part):
    rest = {key: value for other in avatars.PARTS if other != part for key, value in avatars.ABSENT[other].items()}
    assert kit.psnr(studio.compose([FromPicture(kit.avatar(), part)]).image, kit.avatar(**rest)) > 27


def test_a_bald_donor_removes_hair_and_a_bald_target_gains_it(studio, kit):
    bald, haired = kit.avatar(topProbability=0), kit.avatar()
    assert [slot.concept for slot in studio.decompose(bald).slots] == ["background", "clothes", "face"]
    assert kit.psnr(studio.replace(haired, "hair", FromPicture(bald, "hair")).image, bald) > 34
    assert kit.psnr(studio.replace(bald, "hair", FromPicture(haired, "hair")).image, haired) > 34


def test_withheld_pairings_compose(studio, kit):
    beard = {"facialHairProbability": 100, "facialHairVariant": "beardMedium", "facialHairColor": "#2c1b18"}
    result = studio.replace(kit.avatar(**beard), "hair", FromPicture(kit.avatar(topVariant="bun"), "hair"))
    assert kit.psnr(result.image, kit.avatar(**beard, topVariant="bun")) > 32


def test_all_selectors_can_pick_the_hair(studio, kit):
    picture = kit.avatar()
    index = [slot.concept for slot in studio.decompose(picture).slots].index("hair")
    for selector in ("hair", Selector(index=index), Selector(at=(0.5, 0.14))):
        left = [slot.concept for slot in studio.replace(picture, selector, None).slots]
        assert left == ["background", "clothes", "face"]


def test_variations_equal_single_edits(studio, kit):
    hairs = [studio.library.slot(tile.id) for tile in studio.library.tiles("hair")[:3]]
    for result, hair in zip(studio.variations(kit.avatar(), "hair", [*hairs, None]), [*hairs, None], strict=True):
        assert not kit.changed(result.image, studio.replace(kit.avatar(), "hair", hair).image).any()


def test_a_vector_from_other_weights_is_refused(studio):
    slot = studio.compose([FromConcept("face")]).slots[0]
    with pytest.raises(InputError, match=r"slots\[0\].fingerprint: this vector is from other weights"):
        studio.compose([Slot(slot.vector, fingerprint="0123")])


def test_foreign_cartoons_get_a_warning(studio, shared):
    files = sorted((shared / "data" / "cartoon-set").glob("*.png"))
    assert len(files) == 8
    for file in files:
        assert "`cartoons` suits this one better" in studio.decompose(Image.open(file)).warnings[0]


def test_a_foreign_donor_gets_a_warning(studio, kit):
    fractal = Image.effect_mandelbrot((200, 200), (-2, -1.5, 1, 1.5), 50)
    [warning] = studio.replace(kit.avatar(), "hair", FromPicture(fractal, "hair")).warnings
    assert warning.startswith("This donor picture is unlike")
