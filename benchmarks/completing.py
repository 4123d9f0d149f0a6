"""Score a model's completions, beside random library slots and the paper's rules.

python benchmarks/completing.py scenes
"""

import argparse
import math
import random
from collections import Counter
from itertools import combinations, pairwise

import numpy as np

import slotpaint
from slotpaint import FromConcept, FromLibrary
from slotpaint.training.synthetic.worlds import WORLDS

# Objects of `scenes` are taken to be of the mean size, so two collide when their centres are nearer than a width.
MEAN_HALF_HEIGHT = 0.42
MEAN_WIDTH = 0.94
# A block is supported within a third of its height of where it should be, and with its centre over the one below.
LEEWAY = 0.27
OVERHANG = 0.5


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


def report(name, world, layouts):
    faults = [fault for layout in layouts for fault in FAULTS[world](layout)]
    (least, most) = WORLDS[world].counts
    counts = Counter(map(len, layouts))
    wanted = dict.fromkeys(range(least, most + 1), 1 / (most - least + 1))
    distance = sum(abs(counts[n] / len(layouts) - wanted.get(n, 0)) for n in {*counts, *wanted}) / 2
    print(f"{name}: {np.mean(faults):.1%} of objects collide or float; counts are {distance:.3f} from the data's")


def objects(studio, world, cases, seed):
    def layout(result):
        return [slot.centre for slot in result.slots if slot.centre]

    rng = random.Random(seed)
    seeds = range(seed, seed + cases)
    any_object = FromConcept("object")
    tracer = WORLDS[world].tracer
    report("Completed from nothing", world, [layout(studio.complete(seed=s)) for s in seeds])
    report("Completed from one object", world, [layout(studio.complete([any_object], seed=s)) for s in seeds])
    counts = [rng.randint(*WORLDS[world].counts) for _ in seeds]
    drawn = (studio.compose([any_object] * count, seed=s) for count, s in zip(counts, seeds, strict=True))
    report("Random library slots", world, [layout(result) for result in drawn])
    report("The paper's rules", world, [layout(studio.shuffle(seed=s)) for s in seeds])
    real = [WORLDS[world].scene(rng).objects for _ in seeds]
    report("Real scenes", world, [[tracer.project(solid.centre) for solid in objects] for objects in real])


def avatars(studio, cases, seed):
    concepts = sorted(studio.library.built_in.concepts)
    rng = random.Random(seed)
    whole = []
    hair = [FromLibrary(tile.id) for tile in studio.library.built_in.tiles("hair")]
    for number in range(cases):
        result = studio.complete([rng.choice(hair)], seed=seed + number)
        once = sorted(slot.concept for slot in result.slots) == concepts
        whole.append(once and not studio.open(result.image).warnings)
    print(f"Whole avatars from one hair slot: {np.mean(whole):.1%} of {cases}")
    distinct = [len({studio.complete([one], seed=s).image.tobytes() for s in range(30)}) for one in rng.sample(hair, 3)]
    print(f"Different pictures in 30 seeds, for each of three hair slots: {distinct}")


FAULTS = {"scenes": faults_of_scene, "stacks": faults_of_tower}
parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("world", choices=["avatars", *FAULTS])
parser.add_argument("--model", help="default: the shipped one of that name")
parser.add_argument("--data-dir")
parser.add_argument("--cases", type=int, default=400)
parser.add_argument("--seed", type=int, default=2026)
args = parser.parse_args()
loaded = slotpaint.load(args.model or args.world, data_dir=args.data_dir)
if args.world == "avatars":
    avatars(loaded, args.cases, args.seed)
else:
    objects(loaded, args.world, args.cases, args.seed)
