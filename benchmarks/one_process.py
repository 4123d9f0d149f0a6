"""The figures of `waiting.py` that need no server. It runs this with each version, and sends a line for each round."""

import json
import sys
import tempfile
import time
from pathlib import Path

import torch
from PIL import Image

import slotpaint
from slotpaint.model.decoding.batch import condition_on, decode
from slotpaint.model.interface import Prompt

BATCH = 32
SAMPLES = Path(__file__).parents[1] / "checkpoints/avatars/samples"


def readings_in_a_second_preview(studio):
    picture, donor = map(Image.open, sorted(SAMPLES.glob("*.png"))[:2])
    studio.replace(picture, "hair", slotpaint.FromPicture(donor, "hair"))
    encoded = []
    with studio.model.encoder.register_forward_pre_hook(lambda _, inputs: encoded.extend(inputs[0])):
        studio.replace(picture, "clothes", slotpaint.FromPicture(donor, "clothes"))
    return len(encoded)


@torch.inference_mode()
def decoding(model, prompts):
    """Both ways start from the prompts, so both compute their condition."""

    def parallel_pass(model, some):
        blank = torch.zeros(len(some), model.settings.tokens, model.settings.digits, dtype=torch.long)
        return model.transformer(condition_on(model, some), blank)

    figures = {}
    for name, batches in (("One decoding", [[prompt] for prompt in prompts]), (f"A batch of {BATCH}", [prompts])):
        spent = {decode: 0, parallel_pass: 0}
        for batch in batches:
            for way in spent:
                start = time.thread_time()
                way(model, batch)
                spent[way] += 1000 * (time.thread_time() - start) / len(prompts)
        figures[f"{name}, ms of processor time a picture"] = spent[decode]
        figures[f"{name}\n  one parallel pass"] = spent[parallel_pass]
        figures[f"{name}\n  as a multiple of that pass"] = spent[decode] / spent[parallel_pass]
    return figures


def main():
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as data_dir:
        studio = slotpaint.load(data_dir=data_dir, device="cpu")
        parts = [slotpaint.FromConcept(concept.name) for concept in studio.library.concepts()]
        drawn = (studio.compose(parts, seed=seed).slots for seed in range(BATCH))
        prompts = [Prompt(torch.tensor([slot.vector for slot in slots])) for slots in drawn]
        counts = {"Pictures read again in a second preview, of 2": readings_in_a_second_preview(studio)}
    print(flush=True)
    for _ in sys.stdin:
        print(json.dumps(counts | decoding(studio.model, prompts)), flush=True)


if __name__ == "__main__":
    main()
