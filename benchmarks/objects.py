"""Score a model of objects through the public routes, and draw a contact sheet of each edit.

python benchmarks/objects.py scenes --cases 200 --sheets sheets/
"""

import argparse
from pathlib import Path

from slotpaint.evaluation.object_edits import EDITS, score_edits
from slotpaint.evaluation.routes import in_process
from slotpaint.evaluation.unusual_prompts import score_unusual
from slotpaint.folders import data_folder

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("world", choices=EDITS)
parser.add_argument("--model", help="default: the shipped one of that name")
parser.add_argument("--data-dir")
parser.add_argument("--cases", type=int, default=200)
parser.add_argument("--seed", type=int, default=2026)
parser.add_argument("--preserve", action="store_true", help="score the pasted-back result")
parser.add_argument("--only", nargs="+", default=(), metavar="EDIT", help="these edits, and no unusual prompts")
parser.add_argument("--sheets", type=Path, metavar="DIR")
args = parser.parse_args()

name = args.model or args.world
with in_process(data_folder(args.data_dir), "cpu", name) as post:
    scores = score_edits(post, args.world, args.cases, args.seed, args.preserve, args.only)
    if not (args.only or args.preserve):
        scores |= score_unusual(post, args.world, args.cases, args.seed)
for edit, score in scores.items():
    print(f"{edit}: {score.right:.1%} of {score.cases} right, at {score.psnr:.1f} dB. Wrong: {score.failures}")
    if args.sheets:
        args.sheets.mkdir(parents=True, exist_ok=True)
        score.sheet.save(args.sheets / f"{name} {edit}.png".replace(" ", "-"))
