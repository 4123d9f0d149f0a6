"""Train the wholeness network: python -m slotpaint.training.recipes.cutouts.wholeness PHOTOGRAPHS WORK OUT

Each of the PHOTOGRAPHS shows one subject. WORK is a folder for the examples, from which the same command resumes.
"""

import argparse
import random
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
import torch.nn.functional as F
from torch import Tensor
from tqdm import tqdm, trange

from slotpaint.imaging.files import shuffled_pictures_in
from slotpaint.model.cutouts import SINGLE_ANSWER, Clicks, Segmenters, load_segmenters
from slotpaint.model.devices import mixed_precision
from slotpaint.model.embedding import detect, embed
from slotpaint.model.families.cutouts.candidates import ask, bounds_of, outline
from slotpaint.model.families.cutouts.cues import CELLS, SIDE, read_cues
from slotpaint.model.families.cutouts.network import CutoutModel
from slotpaint.model.families.cutouts.outliner import completion
from slotpaint.model.families.cutouts.settings import CutoutSettings
from slotpaint.model.families.cutouts.wholeness import WholenessNetwork, wholeness_inputs
from slotpaint.model.filters import Mask, blur, ramp, resize
from slotpaint.model.portraits import Pixels
from slotpaint.training.data.folder import readable
from slotpaint.training.recipes.cutouts.collages import Collages, Labelled

CPU = torch.device("cpu")
PHOTOGRAPH_SIDE = 512
LEAST_AGREEMENT = 0.7
"""A photograph is used if SAM's mask for one of DETR's boxes has this IoU with what stands out to DINOv2."""
WHOLE = (0.6, 0.85)
"""The target rises from 0 to 1 between these IoUs with a true object."""
COMPLETIONS = 4
BATCH = 128


def _subject(networks: Segmenters, picture: Pixels) -> Pixels:
    """Return the labels of a photograph's one subject. They are all 0 unless the three networks agree on it."""
    salient = read_cues(networks.backbone, picture).salient
    boxes, probabilities = detect(networks.detector, picture)
    embedding = embed(networks.sam, picture, SIDE)
    for box in boxes[probabilities.sum(1).topk(3).indices].tolist():
        found = outline(networks.sam, embedding, Clicks(box=tuple(box), choice=SINGLE_ANSWER))
        agreement = (found.mask & salient).sum() / (found.mask | salient).sum()
        if agreement > LEAST_AGREEMENT and found.stability > 0.95:
            return (resize(found.logits, picture.shape) > 0).view(np.uint8)
    return np.zeros(picture.shape[:2], np.uint8)


def _examples(networks: Segmenters, scene: Labelled, rng: random.Random) -> list[Tensor]:
    """Return the network's inputs for the masks of many clicks and boxes, and each one's best IoU with an object."""
    cues = read_cues(networks.backbone, scene.picture)
    objects: list[Mask] = [
        blur(resize(np.float32(1) * (scene.labels == k), (CELLS,) * 2), 0.3) > 0.4 for k in range(1, 16)
    ]
    objects = [mask for mask in objects if mask.any()]
    places = [*objects, *rng.choices(objects, k=8 * bool(objects)), *[cues.salience**3] * 8, *[cues.edges + 1e-6] * 3]
    cells = [divmod(rng.choices(range(CELLS**2), place.ravel().tolist())[0], CELLS) for place in places]
    points = [Clicks((((x + 0.5) / CELLS, (y + 0.5) / CELLS),)) for y, x in cells]
    groups = [np.any(rng.choices(objects, k=count), 0) for count in (1, 1, 2, 3) * bool(objects)]
    corners = [np.array(bounds_of(group)) for group in groups] + [np.array([0.1, 0.1, 0.9, 0.9])]
    jittered = (box + [rng.gauss(0, 0.08) * np.ptp(box[n % 2 :: 2]) for n in range(4)] for box in corners)
    boxes = [Clicks(box=tuple(box.clip(0, 1).tolist())) for box in jittered]
    embedding = embed(networks.sam, scene.picture, SIDE)
    candidates = [each for prompts in (points, boxes) for each in ask(networks.sam, embedding, prompts)]
    candidates = [each for each in candidates if each.area]
    completions = [completion(cues, each) for each in rng.sample(candidates, min(COMPLETIONS, len(candidates)))]
    candidates += [each for each in ask(networks.sam, embedding, completions) if each.area]
    # The ground is outlined again and again, and is easy.
    candidates = [each for each in candidates if not each.is_ground or rng.random() < 0.3]
    ious = [
        max(((each.mask & mask).sum() / (each.mask | mask).sum() for mask in objects), default=0) for each in candidates
    ]
    return [*(inputs.half() for inputs in wholeness_inputs(candidates, cues)), torch.tensor(ious, dtype=torch.float32)]


def _fitted(views: Tensor, facts: Tensor, ious: Tensor, steps: int) -> WholenessNetwork:
    network = WholenessNetwork()
    targets = torch.from_numpy(ramp(ious.numpy(), *WHOLE))
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.2)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, steps, pct_start=0.1)
    for step in trange(steps, desc="Training"):
        rows = torch.randint(len(views), (BATCH,))
        batch = views[rows].float()
        # Each cue but the mask is weakened or offset, as its strength differs from one kind of picture to another.
        cues = (BATCH, batch.shape[1] - 2, 1, 1)
        batch[:, 1:-1] = batch[:, 1:-1] * (1 + 0.2 * torch.randn(cues)) + 0.1 * torch.randn(cues) * batch[:, -1:]
        with mixed_precision(CPU):
            logits = network(batch.flip(-1) if step % 2 else batch, facts[rows] + 0.15 * torch.randn(facts[rows].shape))
        F.binary_cross_entropy_with_logits(logits.float(), targets[rows]).backward()  # type: ignore[no-untyped-call]
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
    return network


def train(folder: Path, work: Path, out: Path, scenes: int, steps: int) -> None:
    torch.manual_seed(0)
    networks = load_segmenters(CutoutModel(CutoutSettings()))
    work.mkdir(parents=True, exist_ok=True)
    photographs = []
    for file, picture in readable(tqdm(shuffled_pictures_in(folder), "Finding subjects"), PHOTOGRAPH_SIDE):
        if not (stored := work / f"{file.name}.npy").exists():
            np.save(stored, _subject(networks, picture))
        if (labels := np.load(stored)).any():
            photographs.append(Labelled(picture, labels))
    if not photographs:
        raise SystemExit(f"No picture of {folder} has one clear subject.")
    done = len(list(work.glob("*.pt")))
    collages = Collages(photographs, done)
    for number in trange(done, scenes, desc="Outlining"):
        torch.save(_examples(networks, collages.draw(), random.Random(number)), work / f"{number}.pt")
    views, facts, ious = map(torch.cat, zip(*(torch.load(work / f"{n}.pt") for n in range(scenes)), strict=True))
    network = _fitted(views, facts, ious, steps)
    safetensors.torch.save_file({name: tensor.half() for name, tensor in network.state_dict().items()}, out)
    print(f"It learned from {len(views):,} masks, with the subjects of {len(photographs)} photographs.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("folder", "work", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--scenes", type=int, default=1100)
    parser.add_argument("--steps", type=int, default=5000)
    train(**vars(parser.parse_args()))
