"""Measure the models that draw: python benchmarks/drawn.py COMMAND --help"""

import io
import math
import random
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from itertools import combinations, pairwise
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from einops import rearrange
from fastapi.testclient import TestClient
from PIL import Image, ImageDraw
from serving import encoded, subcommands

import slotpaint
from slotpaint import FromConcept, FromPicture
from slotpaint.editing.catalogue import Catalogue
from slotpaint.evaluation.figures import Cell, Row, drawn_figure
from slotpaint.evaluation.judging import LEAST_PSNR_IN_EDIT, Attempt, judge
from slotpaint.evaluation.models import EvaluatedModel
from slotpaint.evaluation.pictures import at_side
from slotpaint.evaluation.synthetic.avatar_edits import (
    DONOR,
    OPTIONS,
    SOURCE,
    STRANGERS,
    TRUTH,
    outcomes,
    score_requests,
)
from slotpaint.evaluation.synthetic.fresh_avatars import draw_options
from slotpaint.evaluation.synthetic.library_prompts import PARTS, ROOMS, score_library_prompts
from slotpaint.evaluation.synthetic.object_cases import SIZE
from slotpaint.evaluation.synthetic.object_edits import EDITS, score_edits
from slotpaint.evaluation.synthetic.unusual_prompts import score_unusual
from slotpaint.folders import SHIPPED, data_folder
from slotpaint.imaging.files import pictures_in, read_file
from slotpaint.imaging.pictures import on_white, to_image
from slotpaint.model.decoding.batch import condition_on, decode
from slotpaint.model.interface import Prompt, visible_slots
from slotpaint.model.nn.layers import from_patches
from slotpaint.server.app import create_app
from slotpaint.training.data.dataset import held_out_keys
from slotpaint.training.data.folder import Folder
from slotpaint.training.data.sources import Wanted
from slotpaint.training.recipes.compact.parts import find_parts, label, steadiness
from slotpaint.training.recipes.compact.regions import find_regions
from slotpaint.training.synthetic import avatars
from slotpaint.training.synthetic.worlds import WORLDS

FRAMINGS = ("tight", "shifted", "half", "margins", "border", "circle", "circle-margins", "jpeg", "grey")
CLEAR = (0, 0, 0, 0)
# Outside the avatar's square, at most this share of the picture may be wrong by this many levels.
SPILT = 0.001
SPILL_LEVELS = 40
SHOWN = 12
JUDGED_SIDE = 128
PAIRS = [(7, 1), (8, 4), (2, 8), (4, 7), (5, 2), (1, 3)]
# Objects of `scenes` are taken to be of the mean size, so two collide when their centres are nearer than a width.
MEAN_HALF_HEIGHT = 0.42
MEAN_WIDTH = 0.94
# A block is supported within a third of its height of where it should be, and with its centre over the one below.
LEEWAY = 0.27
OVERHANG = 0.5
SOURCES = {name: name for name in ("avatars", "scenes", "stacks", "shapes", "digits")} | {"slate": "rooms"}
IMAGES = Path(__file__).parents[1] / "docs" / "images"


def report(edit, score, sheet):
    print(f"{edit}: {score.right:.1%} of {score.cases} right, at {score.psnr:.1f} dB. Wrong: {score.failures}")
    if sheet:
        sheet.parent.mkdir(parents=True, exist_ok=True)
        score.sheet.save(sheet)


def swaps(
    part: OPTIONS,
    *,
    model="avatars",
    data_dir=None,
    cases=200,
    seed=2026,
    size=288,
    format="PNG",
    preserve=False,
    sheet: Path | None = None,
):
    """Score swaps of an avatar's part through `POST /replace_slot`, in uploads of this size and format."""

    def swap(source, donor):
        own, other = ({"image": encoded(picture, format)} for picture in (source, donor))
        body = own | {"model": model, "target": {"concept": part}, "replacement": other | {"concept": part}}
        reply = client.post("/replace_slot", json=body | {"preserve": preserve}, headers={"Accept": "image/png"})
        return Image.open(io.BytesIO(reply.raise_for_status().content))

    with TestClient(create_app(data_folder(data_dir), "cpu"), "http://127.0.0.1:8000") as client:
        report(part, score_requests(swap, part, cases, seed, size), sheet)


def worlds(
    world: EDITS,
    *,
    model=None,
    data_dir=None,
    device="cpu",
    cases=200,
    seed=2026,
    preserve=False,
    only=(),
    sheets: Path | None = None,
):
    """Score a model of a built-in world, by default the shipped one. --only names edits, and skips unusual prompts."""
    name = model or world
    studio = slotpaint.load(name, data_dir=data_dir, device=device)
    scores = score_edits(studio, world, cases, seed, preserve, only)
    if not (only or preserve):
        scores |= score_unusual(studio, world, cases, seed)
    has_room_concepts = world in ROOMS and set(PARTS) <= {concept.name for concept in studio.library.concepts()}
    if has_room_concepts and not preserve and (not only or "library prompts" in only):
        scores["library prompts"] = score_library_prompts(studio, world, cases, seed)
    for edit, score in scores.items():
        report(edit, score, sheets and sheets / f"{name} {edit}.png".replace(" ", "-"))


@dataclass(frozen=True)
class Layout:
    """Where an avatar of `side` lies on a canvas, which has a `matte` or else the avatar's background."""

    side: int
    canvas: tuple[int, int]
    corner: tuple[int, int]
    matte: str | tuple[int, ...] | None
    circle: bool

    @staticmethod
    def drawn(framing, rng):
        side = rng.choice([288, 400, 576])
        canvas, corner, matte = (side, side), (0, 0), None
        if framing == "shifted":
            corner = tuple(round(side * rng.uniform(-0.1, 0.1)) for _ in "xy")
        elif framing == "half":
            side //= 2
            corner = tuple(rng.randint(0, side) for _ in "xy")
        elif framing in ("margins", "border", "circle-margins", "jpeg"):
            widths = [round(side * rng.uniform(0.02, 0.4)) * (rng.random() < 0.7) for _ in range(4)]
            left, top, right, bottom = [round(0.03 * side)] * 4 if rng.random() < 0.2 or not any(widths) else widths
            canvas, corner = (left + side + right, top + side + bottom), (left, top)
        if framing == "border":
            matte = rng.choice(["black", "#884422", CLEAR])
        elif framing.startswith("circle"):
            matte = rng.choice(["white", "black", CLEAR])
        return Layout(side, canvas, corner, matte, framing.startswith("circle"))

    @property
    def box(self):
        return (*self.corner, self.corner[0] + self.side, self.corner[1] + self.side)

    def picture(self, options):
        avatar = avatars.render(options, self.side)
        mask = Image.new("L", (4 * self.side,) * 2, 0 if self.circle else 255)
        ImageDraw.Draw(mask).ellipse((0, 0, mask.width - 1, mask.height - 1), 255)
        canvas = Image.new("RGBA", self.canvas, self.matte or options["backgroundColor"])
        avatar.putalpha(mask.reduce(4))
        canvas.alpha_composite(avatar.crop((-self.corner[0], -self.corner[1], *np.subtract(self.canvas, self.corner))))
        return canvas if self.matte == CLEAR else canvas.convert("RGB")


def as_jpeg(picture):
    picture.save(buffer := io.BytesIO(), "JPEG", quality=80)
    return Image.open(buffer)


def on_teal(picture):
    """Show transparency in a colour that no avatar has."""
    return on_white(Image.alpha_composite(Image.new("RGBA", picture.size, "teal"), picture.convert("RGBA")))


def spilt(reply, truth, layout):
    """Whether the edit shows wrongly outside the avatar's square, as a smear or an old background would."""
    wrong = np.abs(np.asarray(reply, int) - np.asarray(truth)).max(-1) > SPILL_LEVELS
    left, top, right, bottom = layout.box
    wrong[max(top - 2, 0) : bottom + 2, max(left - 2, 0) : right + 2] = False
    return wrong.mean() > SPILT


def attempt(studio, framing, part, rng):
    """Make one swap. Return what is wrong with it, its PSNR, its processor time, and its pictures."""
    source, donor, *strangers = (draw_options(rng) for _ in range(2 + STRANGERS))
    layout, donors_layout = Layout.drawn(framing, rng), Layout.drawn(framing, rng)
    pictures = {name: layout.picture(options) for name, options in outcomes(part, source, donor, *strangers).items()}
    given = [pictures[SOURCE], donors_layout.picture(donor)]
    if framing == "jpeg":
        given = list(map(as_jpeg, given))
    elif framing == "grey":
        given = [picture.convert("L") for picture in given]
        pictures = {name: picture.convert("L") for name, picture in pictures.items()}
    start = time.process_time()
    reply = studio.replace(given[0], part, FromPicture(given[1], part)).image
    seconds = time.process_time() - start
    reply, shown = on_teal(reply), [on_teal(given[0]), on_teal(given[1])]
    truth = on_teal(pictures[TRUTH])
    # The avatar's own square is judged, so that wide margins cannot make a poor swap look close.
    misses = {name: on_teal(picture).crop(layout.box) for name, picture in pictures.items()}
    wrong, psnr = judge(Attempt([misses[SOURCE], misses[DONOR]], reply.crop(layout.box), misses.pop(TRUTH), misses))
    wrong = wrong or ("spilt out of the frame" if spilt(reply, truth, layout) else None)
    return wrong, psnr, seconds, [*shown, reply, truth]


def framing(*framings: FRAMINGS, cases=100, seed=0, sheets: Path | None = None):
    """Score swaps on avatars that are not framed as the training pictures were, against what the renderer draws.

    The picture and its donor are framed in the same way, each by its own chance. The cases take turns at the four
    parts. A sheet has the failures, and then the first cases.
    """
    torch.set_num_threads(1)
    studio = slotpaint.load(device="cpu")
    print("| Framing | Right | PSNR | Median time | Wrong |\n|---|---|---|---|---|")
    for kind in framings or FRAMINGS:
        parts = list(OPTIONS)
        generators = (random.Random(f"framing {seed} {case}") for case in range(cases))
        results = [attempt(studio, kind, parts[case % 4], rng) for case, rng in enumerate(generators)]
        wrongs, psnrs, seconds, _ = zip(*results, strict=True)
        failures = Counter(wrong.partition(" #")[0] for wrong in wrongs if wrong)
        figures = f"{1 - failures.total() / cases:.1%} | {np.mean(psnrs):.1f} dB | {1000 * np.median(seconds):.0f} ms"
        print(f"| {kind} | {figures} | {', '.join(f'{n} {name}' for name, n in failures.most_common())} |", flush=True)
        if sheets:
            sheets.mkdir(parents=True, exist_ok=True)
            columns = [result[-1] for result in sorted(results, key=lambda result: result[0] is None)[:SHOWN]]
            slotpaint.grid([picture for row in zip(*columns, strict=True) for picture in row], len(columns)).save(
                sheets / f"{kind}.png"
            )


def follows(result, right, wrong, where):
    near, far = ((result - other)[where].square().mean().nan_to_num() for other in (right, wrong))
    return near <= 10 ** (-LEAST_PSNR_IN_EDIT / 10) and near <= far


def heads(model, folder: Path, *, data_dir=None, pictures=1200, swaps=240, sheet: Path | None = None):
    """Score a model of drawn heads: its summed error, and its hair swaps. Of a folder that has the model's held-out
    pictures, only those are used.

    The swaps are judged by regions of flat colour, which no model of line drawings is trained on. A swap is right if it
    is within 20 dB of the donor wherever either picture has hair, and of the source where both have face, and if in
    each it is nearer to that picture than to the other. Below the middle of the face, hair may be a beard, and is left
    out.

    A beard or a brow that takes the new hair's colour counts against the face. So the share is given a second time,
    without the pixels of the face that are nearer to the old hair's colour than to the skin's.
    """
    evaluated = EvaluatedModel(Catalogue(data_folder(data_dir), "cpu"), model)
    examples = list(Folder(folder).examples(Wanted(3 * JUDGED_SIDE, pictures, Path())))
    held_out = held_out_keys(evaluated.folder)
    chosen = [each.picture for each in [each for each in examples if each.key in held_out] or examples]
    real = at_side(chosen, JUDGED_SIDE) / 255
    splits = evaluated.encode(at_side(chosen, evaluated.image_size))
    errors = (evaluated.draw([split.vectors for split in splits], JUDGED_SIDE) / 255 - real).square().sum((1, 2, 3))
    print(f"Summed error from slots alone, at {JUDGED_SIDE} px: {errors.mean():.1f} on {len(errors)} pictures")

    regions = find_regions(real.permute(0, 3, 1, 2))
    parts = find_parts(regions, 3, 3)
    labels = label(regions, parts)
    hair_part = 1 + int(steadiness(parts.places[1:]).argmin())
    hair, face = labels == hair_part, labels == 3 - hair_part
    usual_face = face.float().mean(0)
    middle = (usual_face.sum(1) * torch.arange(JUDGED_SIDE)).sum() / usual_face.sum()
    jaw = (
        F.max_pool2d((usual_face > 0.3).float()[None], 13, 1, 6)[0].bool()
        & (torch.arange(JUDGED_SIDE) > middle)[:, None]
    )
    usual_hair = hair.float().mean(0) > 0.3

    def is_hair(row):
        """Pick a picture's hair by its concept or, if the model has none, by the usual place of hair."""
        if "hair" in evaluated.library.concepts:
            return torch.tensor([evaluated.library.concept_of(vector) == "hair" for vector in splits[row].vectors])
        return splits[row].covering(usual_hair)

    pairs = [(n % len(real), (n + 1 + n // len(real)) % len(real)) for n in range(swaps)]
    prompts = [torch.cat([splits[a].vectors[~is_hair(a)], splits[b].vectors[is_hair(b)]]) for a, b in pairs]
    results = evaluated.draw(prompts, 2 * JUDGED_SIDE)
    takes, keeps, keeps_rest = torch.zeros(3, len(pairs), dtype=torch.bool)
    for n, (a, b) in enumerate(pairs):
        result = F.avg_pool2d(results[n].permute(2, 0, 1) / 255, 2).permute(1, 2, 0)
        takes[n] = follows(result, real[b], real[a], (hair[a] | hair[b]) & ~face[b] & ~jaw)
        keeps[n] = follows(result, real[a], real[b], face[a] & face[b])
        to_hair, to_skin = (
            (real[a] - real[a][part[a]].nanquantile(0.5, 0)).norm(dim=-1) if part[a].any() else 2
            for part in (hair, face)
        )
        keeps_rest[n] = follows(result, real[a], real[b], face[a] & face[b] & (to_skin <= to_hair))
    print(f"Of {len(pairs)} hair swaps, {takes.float().mean():.1%} take the hair.")
    for kept, what in ((keeps, "the face"), (keeps_rest, "the face but for its beard and brows")):
        print(f"{(takes & kept).float().mean():.1%} do so and keep {what}.")
    if sheet:
        large = at_side(chosen, 2 * JUDGED_SIDE)
        shown = torch.stack([large[list(rows)] for rows in zip(*pairs[:48], strict=True)] + [results[:48]])
        to_image(rearrange(shown / 255, "three (row n) y x c -> c (row three y) (n x)", n=12)).save(sheet)


def following(mixture, out: Path, *, data_dir=None):
    """Draw what follows a hair swap in `cartoons`, beside a plain paste and a model of the preset mixture."""
    cartoons = slotpaint.load("cartoons", data_dir=data_dir)
    baseline = EvaluatedModel(Catalogue(data_folder(data_dir), "cpu"), mixture)

    def column(numbers):
        own, donor = pictures = [Image.open(SHIPPED / "cartoons" / "samples" / f"{n}.png") for n in numbers]
        hairs = [cartoons.select(each, "hair").slots[0].mask.resize(each.size) for each in pictures]
        pasted = Image.composite(donor, Image.composite(Image.new("RGB", own.size, "white"), own, hairs[0]), hairs[1])
        splits = baseline.encode(at_side(pictures, baseline.image_size))
        is_hair = [
            split.covering(torch.from_numpy(np.array(hair) > 127)) for split, hair in zip(splits, hairs, strict=True)
        ]
        [mixed] = baseline.draw([torch.cat([splits[0].vectors[~is_hair[0]], splits[1].vectors[is_hair[1]]])], 384)
        drawn = cartoons.replace(own, "hair", FromPicture(donor, "hair"), preserve=False).image
        return [
            Cell(each.crop((42, 42, 342, 342))) for each in (own, donor, pasted, Image.fromarray(mixed.numpy()), drawn)
        ]

    labels = ("Picture", "Donor of hair", "Plain paste", "Mixture", "cartoons")
    rows = [Row(cells, label) for label, *cells in zip(labels, *map(column, PAIRS), strict=True)]
    figure = Image.open(io.BytesIO(drawn_figure(rows, "png"))).convert("RGB")
    figure.thumbnail((1300, 1300), Image.Resampling.LANCZOS)
    figure.save(out, quality=85)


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


def ablation(*models, cases=100, images: Path | None = None, data_dir=None):
    """Measure what the autoregressive decoder adds to each model, by default the shipped ones of built-in worlds.

    Fresh pictures, or square --images that the model never saw, are redrawn from their slots in up to three ways. Each
    way's tokens go through the model's own painter, and PSNR is at the size that the model reads.
    """
    for name in models or SOURCES:
        ablate(name, cases, images, data_dir)


def unusual(world, *kinds):
    """For each kind of prompt, the first four replies above the renderer's truth."""
    with tempfile.TemporaryDirectory() as home:
        scores = score_unusual(slotpaint.load(world, data_dir=home, device="cpu"), world, 4, 2026)
    return [np.asarray(scores[kind].sheet)[-2 * SIZE :] for kind in kinds]


def figures():
    """Redraw the picture of unusual prompts in docs/images."""
    blocks = unusual("scenes", "the empty scene", "1 to 2 objects", "7 to 8 objects") + unusual("stacks", "two towers")
    spaced = [np.pad(block, ((8, 8), (8, 8), (0, 0)), constant_values=255) for block in blocks]
    Image.fromarray(np.vstack([np.hstack(spaced[:2]), np.hstack(spaced[2:])])).save(IMAGES / "unusual.webp", quality=90)


if __name__ == "__main__":
    subcommands(__doc__, swaps, worlds, framing, heads, following, completions, ablation, figures)
