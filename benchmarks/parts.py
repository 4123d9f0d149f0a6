"""Learn the parts of a folder, and report the time, the memory and the verdict. Then try them on other pictures.

python benchmarks/parts.py FOLDER DATA_DIR [--minutes N] [--unseen PICTURE... [--hair-masks FOLDER]]

A model that DATA_DIR already holds is only tried. The sheet of edits goes to DATA_DIR/NAME.png: each row has a picture,
its parts, a donor, and the picture with each of the donor's parts. With `--hair-masks` in CelebAMask-HQ's labels, it
scores the one part that best matches the hair and hats over all the pictures, beside the average true mask.
"""

import argparse
import resource
import time
from pathlib import Path

import numpy as np
from PIL import Image

import slotpaint
from slotpaint import FromPicture, TrainingJob, TrainingSpec, events
from slotpaint.evaluation.cutouts.scores import iou

HAIR_AND_HAT = (13, 14)
ROWS = 8


def learn(folder, data_dir, minutes):
    # Until now, the process has only computed.
    start = time.monotonic() - time.process_time()

    def report(event):
        if isinstance(event, events.Message | events.Finished):
            memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
            print(f"{time.monotonic() - start:.0f} s, {memory:.2f} GB at most: {getattr(event, 'text', 'Finished.')}")

    spec = TrainingSpec(folder, name=folder.name, preset="photo-parts", minutes=minutes, data_dir=data_dir)
    TrainingJob(spec, listeners=[report]).run()


def sheet(studio, files):
    cells = []
    for file, donor in zip(files[:ROWS], files[ROWS:], strict=False):
        opened = studio.open(file)
        cells += [opened.image, opened.overlay(), Image.open(donor)]
        for name in studio.model.part_names:
            try:
                cells.append(studio.replace(file, name, FromPicture(donor, name)).image)
            except slotpaint.InputError:
                cells.append(Image.new("RGB", (1, 1)))
    return slotpaint.grid(cells, columns=3 + len(studio.model.part_names), size=224)


def score_hair(studio, files, masks):
    names = studio.model.part_names
    truths, ious = [], []
    for file in files:
        if (truth := np.isin(Image.open(masks / f"{file.stem}.png"), HAIR_AND_HAT)).mean() > 0.01:
            found = np.zeros((len(names), *truth.shape), bool)
            for slot in studio.open(file).slots:
                found[names.index(slot.concept)] = np.asarray(slot.mask.resize(truth.shape[::-1])) > 127
            truths.append(truth)
            ious.append([iou(mask, truth) for mask in found])
    best = np.mean(ious, 0).argmax()
    usual = np.mean(truths, 0) > 0.4
    average = np.mean([iou(usual, truth) for truth in truths])
    print(f"{names[best]}: IoU {np.mean(ious, 0)[best]:.3f} on {len(ious)} pictures (the average mask {average:.3f})")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("--minutes", type=float, default=15)
    parser.add_argument("--unseen", type=Path, nargs="+")
    parser.add_argument("--hair-masks", type=Path)
    args = parser.parse_args()
    if not (args.data_dir / "models" / args.folder.name).exists():
        learn(args.folder, args.data_dir, args.minutes)
    if args.unseen:
        studio = slotpaint.load(args.folder.name, data_dir=args.data_dir)
        sheet(studio, args.unseen).save(args.data_dir / f"{args.folder.name}.png")
        if args.hair_masks:
            score_hair(studio, args.unseen, args.hair_masks)


if __name__ == "__main__":
    main()
