"""Avatars that no training saw. Unlike a training set's, they are not related to each other."""

import random

from slotpaint.evaluation.pictures import Labelled
from slotpaint.training.synthetic import avatars
from slotpaint.training.synthetic.avatars import ABSENT, PARTS, WITHHELD_WITH_BEARDS, Options

SIDE = 288
HAIR = PARTS.index("hair")
BEARD = {"facialHairProbability": 100}
NO_BEARD = {"facialHairProbability": 0}


def draw_options(rng: random.Random, whole: bool = True, given: Options | None = None) -> Options:
    """Return the options of a random avatar that training might have had. A `whole` one lacks no part."""
    while True:
        parts = {part: avatars.draw_part(part, rng) for part in PARTS}
        options = {key: value for drawn in parts.values() for key, value in drawn.items()} | (given or {})
        if not (avatars.is_withheld(options) or (whole and any(parts[part] is ABSENT[part] for part in PARTS))):
            return options


def labelled(options: Options) -> Labelled:
    return avatars.render(options, SIDE), avatars.render_labels(options, SIDE)


def usual(rng: random.Random, half: int, _: int) -> Labelled:
    """Render an avatar like the training ones. Models read only the second half, so the first gets no labels."""
    options = draw_options(rng, whole=False)
    return labelled(options) if half else (avatars.render(options, SIDE), None)


def withheld(rng: random.Random, *_: int) -> Labelled:
    """Render a bearded avatar with a hairstyle that training never paired with a beard."""
    return avatars.render(draw_options(rng) | BEARD | {"topVariant": rng.choice(WITHHELD_WITH_BEARDS)}, SIDE), None


def withheld_donors(rng: random.Random, half: int, _: int) -> Labelled:
    """Render a bearded avatar in the first half, and in the second a hairstyle never seen with a beard."""
    return labelled(
        draw_options(rng, given=NO_BEARD | {"topVariant": rng.choice(WITHHELD_WITH_BEARDS)} if half else BEARD)
    )
