"""Score a model of objects, and draw a contact sheet of each edit.

python benchmarks/objects.py scenes --cases 200 --sheets sheets/
"""

import argparse
from pathlib import Path

import slotpaint
from slotpaint.evaluation.synthetic.library_prompts import PARTS, ROOMS, score_library_prompts
from slotpaint.evaluation.synthetic.object_edits import EDITS, score_edits
from slotpaint.evaluation.synthetic.unusual_prompts import score_unusual

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("world", choices=EDITS)
parser.add_argument("--model", help="default: the shipped one of that name")
parser.add_argument("--data-dir")
parser.add_argument("--device", default="cpu")
parser.add_argument("--cases", type=int, default=200)
parser.add_argument("--seed", type=int, default=2026)
parser.add_argument("--preserve", action="store_true", help="score the pasted-back result")
parser.add_argument("--only", nargs="+", default=(), metavar="EDIT", help="these edits, and no unusual prompts")
parser.add_argument("--sheets", type=Path, metavar="DIR")
args = parser.parse_args()

name = args.model or args.world
studio = slotpaint.load(name, data_dir=args.data_dir, device=args.device)
scores = score_edits(studio, args.world, args.cases, args.seed, args.preserve, args.only)
if not (args.only or args.preserve):
    scores |= score_unusual(studio, args.world, args.cases, args.seed)
has_room_concepts = args.world in ROOMS and set(PARTS) <= {concept.name for concept in studio.library.concepts()}
if has_room_concepts and not args.preserve and (not args.only or "library prompts" in args.only):
    scores["library prompts"] = score_library_prompts(studio, args.world, args.cases, args.seed)
for edit, score in scores.items():
    print(f"{edit}: {score.right:.1%} of {score.cases} right, at {score.psnr:.1f} dB. Wrong: {score.failures}")
    if args.sheets:
        args.sheets.mkdir(parents=True, exist_ok=True)
        score.sheet.save(args.sheets / f"{name} {edit}.png".replace(" ", "-"))
