"""Score random prompts from a library of rooms, which are the paper's own test of composition."""

from dataclasses import replace

from slotpaint.editing.drawn.studio import DrawnStudio
from slotpaint.evaluation.judging import Attempt, EditScore, score
from slotpaint.evaluation.synthetic.object_cases import SIZE
from slotpaint.training.synthetic.solids import SHAPES
from slotpaint.training.synthetic.sources import MOST_PICTURES, Objects
from slotpaint.training.synthetic.worlds import WORLDS, Scene

ROOMS = ("rooms", "scaled-rooms", "shapes")
PARTS = ("wall", "floor", "object")


def score_library_prompts(studio: DrawnStudio, world_name: str, cases: int, seed: int) -> EditScore:
    """Score what Shuffle draws. It is right if it has no stray patch, and takes each part from that slot's picture.

    The library must be the model's own, and its concepts must be named as `PARTS` are.
    """
    world = WORLDS[world_name]
    source = Objects(world_name, masks=False)
    scenes = {key: scene for number in range(MOST_PICTURES) for key, scene in source.scenes(number).items()}

    def attempt(case: int) -> Attempt:
        result = studio.shuffle(seed=seed + case)
        sources = {slot.concept: scenes[str(slot.id).split("-")[0]] for slot in result.slots}
        wall, floor, solid = (sources[part] for part in PARTS)
        truth = Scene((wall.backgrounds[0], floor.backgrounds[1]), solid.objects)
        misses = {f"another shape #{s}": replace(truth, objects=(replace(solid.objects[0], shape=s),)) for s in SHAPES}
        for name, other in sources.items():
            misses[f"another wall #{name}"] = replace(truth, backgrounds=(other.backgrounds[0], truth.backgrounds[1]))
            misses[f"another floor #{name}"] = replace(truth, backgrounds=(truth.backgrounds[0], other.backgrounds[1]))
            misses[f"another object #{name}"] = replace(truth, objects=other.objects)
        pictures = {name: world.render(scene, SIZE)[0] for name, scene in misses.items()}
        given = [world.render(scene, SIZE)[0] for scene in (wall, floor, solid)]
        return Attempt(given, result.image, world.render(truth, SIZE)[0], pictures)

    return score(map(attempt, range(cases)), no_strays=True)
