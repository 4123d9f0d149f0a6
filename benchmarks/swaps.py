"""Score swaps of an avatar's part through `POST /replace_slot`, and draw a contact sheet.

python benchmarks/swaps.py hair --cases 500
"""

import argparse
import base64
import io
from pathlib import Path

from fastapi.testclient import TestClient
from PIL import Image

from slotpaint.evaluation.synthetic.avatar_edits import OPTIONS, score_requests
from slotpaint.folders import data_folder
from slotpaint.server.app import create_app

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("part", choices=OPTIONS)
parser.add_argument("--model", default="avatars")
parser.add_argument("--data-dir")
parser.add_argument("--cases", type=int, default=200)
parser.add_argument("--seed", type=int, default=2026)
parser.add_argument("--size", type=int, default=288, help="the side of the uploads")
parser.add_argument("--format", default="PNG", help="the file format of the uploads")
parser.add_argument("--preserve", action="store_true", help="score the pasted-back result")
parser.add_argument("--sheet", type=Path, metavar="FILE")
args = parser.parse_args()


def saved(picture):
    buffer = io.BytesIO()
    picture.save(buffer, args.format)
    return base64.b64encode(buffer.getvalue()).decode()


def swap(source, donor):
    body = {
        "model": args.model,
        "image": saved(source),
        "target": {"concept": args.part},
        "replacement": {"image": saved(donor), "concept": args.part},
        "preserve": args.preserve,
    }
    reply = client.post("/replace_slot", json=body, headers={"Accept": "image/png"}).raise_for_status()
    return Image.open(io.BytesIO(reply.content))


with TestClient(create_app(data_folder(args.data_dir), "cpu"), "http://127.0.0.1:8000") as client:
    score = score_requests(swap, args.part, args.cases, args.seed, args.size)
print(f"{args.part}: {score.right:.1%} of {score.cases} right, at {score.psnr:.1f} dB. Wrong: {score.failures}")
if args.sheet:
    score.sheet.save(args.sheet)
