"""Measure what the completer and the decoder add: python benchmarks/ablations.py COMMAND --help"""

import math
import random
from collections import Counter
from itertools import combinations, pairwise
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from serving import subcommands

import slotpaint
from slotpaint import FromConcept
from slotpaint.evaluation.synthetic.fresh_avatars import draw_options
from slotpaint.imaging.files import pictures_in, read_file
from slotpaint.imaging.pictures import on_white
from slotpaint.model.decoding.batch import condition_on, decode
from slotpaint.model.interface import Prompt, visible_slots
from slotpaint.model.nn.layers import from_patches
from slotpaint.training.synthetic import avatars
from slotpaint.training.synthetic.worlds import WORLDS

# Objects of `scenes` are taken to be of the mean size, so two collide when their centres are nearer than a width.
MEAN_HALF_HEIGHT = 0.42
MEAN_WIDTH = 0.94
# A block is supported within a third of its height of where it should be, and with its centre over the one below.
LEEWAY = 0.27
OVERHANG = 0.5
SOURCES = {name: name for name in ("avatars", "scenes", "stacks", "shapes", "digits")} | {"slate": "rooms"}


def faults_of_scene(centres):
    """For each object, whether it collides with another, or stands off the floor."""
    world = WORLDS["scenes"]
    spots = [world.tracer.behind(centre, MEAN_HALF_HEIGHT)[:2] for centre in centres]
    hit = {n for (a, p), (b, q) in combinations(enumerate(spots), 2) if math.dist(p, q) < MEAN_WIDTH for n in (a, b)}
    return [n in hit or y > world.tracer.wall - MEAN_HALF_HEIGHT for n, (_, y) in enumerate(spots)]


def faults_of_tower(centres):
    """For each block, whether it floats, or is sunk into the one below. Towers stand in the plane y = 0."""
    world = WORLDS["stacks"]
    blocks = []
    for centre in centres:
        (x0, y0, z0), (x1, y1, z1) = (world.tracer.behind(centre, height) for height in (0, 1))
        share = y0 / (y0 - y1)
        blocks.append((z0 + share * (z1 - z0), x0 + share * (x1 - x0)))
    blocks.sort()
    floor = [(-world.HALF_HEIGHT, x) for _, x in blocks[:1]]
    return [
        abs(z - under_z - 2 * world.HALF_HEIGHT) > LEEWAY or abs(x - under_x) > OVERHANG
        for (under_z, under_x), (z, x) in pairwise(floor + blocks)
    ]


FAULTS = {"scenes": faults_of_scene, "stacks": faults_of_tower}


def report_layouts(name, world, layouts):
    faults = [fault for layout in layouts for fault in FAULTS[world](layout)]
    (least, most) = WORLDS[world].counts
    counts = Counter(map(len, layouts))
    wanted = dict.fromkeys(range(least, most + 1), 1 / (most - least + 1))
    distance = sum(abs(counts[n] / len(layouts) - wanted.get(n, 0)) for n in {*counts, *wanted}) / 2
    print(f"{name}: {np.mean(faults):.1%} of objects collide or float; counts are {distance:.3f} from the data's")


def completions(world: FAULTS, *, model=None, data_dir=None, cases=400, seed=2026):
    """Score a model's completions, beside random library slots and the paper's rules."""
    studio = slotpaint.load(model or world, data_dir=data_dir)

    def layout(result):
        return [slot.centre for slot in result.slots if slot.centre]

    rng = random.Random(seed)
    seeds = range(seed, seed + cases)
    any_object = FromConcept("object")
    tracer = WORLDS[world].tracer
    report_layouts("Completed from nothing", world, [layout(studio.complete(seed=s)) for s in seeds])
    report_layouts("Completed from one object", world, [layout(studio.complete([any_object], seed=s)) for s in seeds])
    counts = [rng.randint(*WORLDS[world].counts) for _ in seeds]
    drawn = (studio.compose([any_object] * count, seed=s) for count, s in zip(counts, seeds, strict=True))
    report_layouts("Random library slots", world, [layout(result) for result in drawn])
    report_layouts("The paper's rules", world, [layout(studio.shuffle(seed=s)) for s in seeds])
    real = [WORLDS[world].scene(rng).objects for _ in seeds]
    report_layouts("Real scenes", world, [[tracer.project(solid.centre) for solid in objects] for objects in real])


def fresh_picture(source, rng, number, size):
    if source == "avatars":
        return avatars.render(draw_options(rng), size)
    return WORLDS[source].render(WORLDS[source].scene(rng, -1 - number), size)[0]


def without_transformer(model, prompt):
    """The tokens of the sketch that the slots draw by themselves. The paper's architecture has no sketch."""
    if (bias := condition_on(model, [prompt]).bias) is not None:
        return model.transformer.choose(bias)
    if hasattr(model, "field"):
        return model.tokenize(from_patches(model.field(prompt.slots[None]).sketch, model.settings.patch) + 0.5)
    return None


def without_history(model, prompt):
    """The transformer's tokens when every earlier token is hidden from it, as many were in training."""
    settings = model.settings
    hidden = torch.full((1, settings.tokens, settings.digits), settings.levels)
    return model.transformer.choose(model.transformer(condition_on(model, [prompt]), hidden))


WAYS = {
    "autoregressive": lambda model, prompt: decode(model, [prompt]),
    "no earlier tokens": without_history,
    "no transformer": without_transformer,
}


@torch.inference_mode()
def ablate(name, cases, folder, data_dir):
    model = slotpaint.load(name, data_dir=data_dir, device="cpu").model
    side = model.settings.image_size
    rng = random.Random("scored ablations")
    scores = {way: [] for way in WAYS}
    fresh = (fresh_picture(SOURCES[name], rng, number, model.settings.output_size) for number in range(cases))
    for picture in (on_white(read_file(file)) for file in pictures_in(folder)[:cases]) if folder else fresh:
        image = torch.tensor(np.asarray(picture.resize((side, side), Image.Resampling.BOX))).permute(2, 0, 1) / 255
        [slots], [masks] = model.segment(image[None])
        prompt = Prompt(slots[visible_slots(masks.argmax(0), len(slots))])
        for way, draw in WAYS.items():
            if (tokens := draw(model, prompt)) is not None:
                drawn = torch.nn.functional.adaptive_avg_pool2d(model.paint(tokens, model.settings.output_size), side)
                scores[way].append(-10 * float((drawn - image).square().mean().log10()))
    print(name, *(f"{way}: {np.mean(psnrs):.2f} dB" for way, psnrs in scores.items() if psnrs), sep=", ")


def decoder(*models, cases=100, images: Path | None = None, data_dir=None):
    """Measure what the autoregressive decoder adds to each model, by default the shipped ones of built-in worlds.

    Fresh pictures, or square --images that the model never saw, are redrawn from their slots in up to three ways. Each
    way's tokens go through the model's own painter, and PSNR is at the size that the model reads.
    """
    for name in models or SOURCES:
        ablate(name, cases, images, data_dir)


if __name__ == "__main__":
    subcommands(__doc__, completions, decoder)
