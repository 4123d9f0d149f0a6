"""Pictures that the shipped models draw. `python tests/release/record.py` records those of a release."""

import tempfile
from pathlib import Path

from PIL import Image

import slotpaint
from slotpaint import FromPicture, Selector
from slotpaint.folders import SHIPPED

HERE = Path(__file__).parent
DRAWN_MODELS = ("avatars", "scenes", "shapes", "stacks", "digits")
SIDE = 96


def drawings(model, data_dir):
    """One picture for each kind of request, by name."""
    studio = slotpaint.load(model, data_dir=data_dir, device="cpu")
    picture, donor = (Image.open(SHIPPED / model / "samples" / f"{number}.png") for number in (1, 2))
    last = Selector(index=len(studio.open(picture).slots) - 1)
    results = {
        "decompose": studio.decompose(picture),
        "replace": studio.replace(picture, last, FromPicture(donor, Selector(index=1))),
        "shuffle": studio.shuffle(seed=1),
        "sample": studio.shuffle(seed=1, temperature=1.5),
        "complete": studio.complete(seed=2),
    }
    images = {name: result.image for name, result in results.items()}
    images["thumbnail"] = studio.library.thumbnail(studio.library.tiles(studio.library.concepts()[0].name)[0].id)
    return {name: image.convert("RGB").resize((SIDE, SIDE), Image.Resampling.BOX) for name, image in images.items()}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for model in DRAWN_MODELS:
            images = drawings(model, scratch).values()
            sheet = Image.new("RGB", (SIDE * len(images), SIDE))
            for column, image in enumerate(images):
                sheet.paste(image, (SIDE * column, 0))
            sheet.save(HERE / f"{model}.png", optimize=True)
