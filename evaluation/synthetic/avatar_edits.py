"""Score swaps of an avatar's parts against what the renderer draws for the very same swap."""

import random
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

import torch
from PIL import Image

from slotpaint.evaluation.judging import SCORED_SIZE, Attempt, EditScore, score
from slotpaint.evaluation.models import EvaluatedModel
from slotpaint.evaluation.pictures import Labelled, Pictures, in_blocks
from slotpaint.evaluation.sheets import images_of
from slotpaint.evaluation.synthetic.fresh import Fresh
from slotpaint.evaluation.synthetic.fresh_avatars import SIDE, draw_options, labelled
from slotpaint.events import track
from slotpaint.training.synthetic import avatars
from slotpaint.training.synthetic.avatars import EXTRAS, FEATURES, PARTS, Options

WORN = [extra + key for extra in EXTRAS for key in ("Variant", "Color", "Probability")]
# The options that set each part's shape, and those that set its colour.
OPTIONS: dict[str, tuple[list[str], list[str]]] = {
    "hair": (["topVariant"], ["hairColor", "hatColor"]),
    "face": ([f"{feature}Variant" for feature in FEATURES] + WORN, ["skinColor"]),
    "clothes": (["clothesVariant", "clothesGraphicVariant"], ["clothesColor"]),
    "background": ([], ["backgroundColor"]),
}
TRUTH = "the truth"
SOURCE = "nothing changed"
DONOR = "the whole donor"
# So many unrelated avatars supply the near miss "another shape".
STRANGERS = 2
CACHE_SIZE = 64


def _taking(base: Options, other: Options, keys: Sequence[str]) -> Options:
    """Return `base` with the values that `other` has for `keys`."""
    return base | {key: other[key] for key in keys}


def outcomes(part: str, source: Options, donor: Options, *strangers: Options) -> dict[str, Options]:
    """Return the options of a swap's true result and of its near misses. A part always has the same names."""
    shape, colour = OPTIONS[part]
    truth = _taking(source, donor, shape + colour)
    results = {TRUTH: truth, SOURCE: source, DONOR: donor}
    if shape:
        results["only the shape"] = _taking(source, donor, shape)
        results["only the colour"] = _taking(source, donor, colour)
        results |= {f"a feature stayed #{key}": _taking(truth, source, [key]) for key in shape if key not in WORN}
        results |= {f"another shape #{n}": _taking(truth, stranger, shape) for n, stranger in enumerate(strangers)}
    others = (keys for other in OPTIONS if other != part for keys in OPTIONS[other] if keys)
    return results | {f"another part came along #{keys[0]}": _taking(truth, donor, keys) for keys in others}


@lru_cache(CACHE_SIZE)
def _rendered(options: tuple[tuple[str, object], ...]) -> Labelled:
    """Render an avatar. It is cached, as many of a case's near misses are the same avatar."""
    return avatars.render(dict(options), SIDE), None


def score_swaps(evaluated: EvaluatedModel, fresh: Fresh, cases: int) -> dict[str, EditScore]:
    """Score the swap of each part, on `cases` pairs of new avatars."""
    name = f"slotpaint evaluation swaps {fresh.seed}"
    generators = (random.Random(f"{name} {case}") for case in range(cases))
    case_options = [[draw_options(rng) for _ in range(2 + STRANGERS)] for rng in generators]
    sources = Pictures(cases, lambda case: labelled(case_options[case][0]), fresh.cache, f"{name} sources")
    donors = Pictures(cases, lambda case: labelled(case_options[case][1]), fresh.cache, f"{name} donors")

    def attempts(part: str) -> Iterator[Attempt]:
        names = list(outcomes(part, *case_options[0]))
        listed = [
            tuple(options.items())
            for case_avatars in case_options
            for options in outcomes(part, *case_avatars).values()
        ]
        rendered = Pictures(len(listed), lambda n: _rendered(listed[n]), fresh.cache, f"{name} {part} {names}")
        for numbers in in_blocks(cases):
            size = evaluated.image_size
            prompts = evaluated.swaps(sources.block(numbers, size), donors.block(numbers, size), PARTS.index(part))
            replies = evaluated.draw(prompts, SCORED_SIZE)
            truths = rendered.block(range(numbers.start * len(names), numbers.stop * len(names)), SCORED_SIZE).pictures
            for reply, pictures in zip(images_of(replies), torch.split(truths, len(names)), strict=True):
                misses = dict(zip(names, images_of(pictures), strict=True))
                yield Attempt([misses[SOURCE], misses[DONOR]], reply, misses.pop(TRUTH), misses)

    return {f"swap the {part}": score(attempts(part)) for part in track(OPTIONS, f"{evaluated.name}: edits")}


def score_requests(
    swap: Callable[[Image.Image, Image.Image], Image.Image], part: str, cases: int, seed: int, size: int = SIDE
) -> EditScore:
    """Score `swap`, which is given a source and a donor of `size` pixels, and must find the `part` by its name."""

    def attempt(case: int) -> Attempt:
        rng = random.Random(f"slotpaint evaluation requests {seed} {case}")
        results = outcomes(part, *(draw_options(rng) for _ in range(2 + STRANGERS)))
        given = [avatars.render(results[name], size) for name in (SOURCE, DONOR)]
        misses = {name: _rendered(tuple(options.items()))[0] for name, options in results.items()}
        return Attempt(given, swap(*given), misses.pop(TRUTH), misses)

    return score(map(attempt, range(cases)))
