"""The decoder beside three baselines, on one thread or a GPU: python benchmarks/decoding.py

Every way but `transformers` starts from the same prompts, and computes their condition once.
"""

import argparse
import multiprocessing
import time

import torch
from serving import megabytes

import slotpaint
from slotpaint.model.decoding.batch import Batch, condition_on, decode
from slotpaint.model.decoding.graphs import GraphedBatch
from slotpaint.model.families.paper.network import PaperSlate
from slotpaint.model.interface import Prompt
from slotpaint.training.recipes.paper.schedule import paper_plan


def milliseconds(work, batches):
    """The mean for one picture."""
    start = time.perf_counter()
    for batch in batches:
        work(batch).cpu()
    return 1000 * (time.perf_counter() - start) / sum(map(len, batches))


def blank(model, count):
    return torch.zeros(count, model.settings.tokens, model.settings.digits, dtype=torch.long, device=model.device)


def uncached(model, prompts):
    """As the official code does: the whole prefix again for each token."""
    condition = condition_on(model, prompts)
    tokens = blank(model, len(prompts))
    for place in range(tokens.shape[1]):
        tokens[:, place] = model.transformer(condition, tokens[:, : place + 1])[:, -1].argmax(-1)
    return tokens


def gpt2_like(model):
    """A GPT-2 of the same sizes with cross-attention, random weights and one output for each level of each digit."""
    from transformers import GPT2Config, GPT2LMHeadModel

    s = model.settings
    sizes = {
        "n_embd": s.width,
        "n_layer": s.depth,
        "n_head": s.heads,
        "n_inner": 3 * s.width,
        "n_positions": s.tokens + 1,
    }
    config = GPT2Config(
        vocab_size=s.digits * s.levels, add_cross_attention=True, bos_token_id=0, eos_token_id=None, **sizes
    )
    gpt2 = GPT2LMHeadModel(config).eval().to(model.device)

    def generate(prompts):
        start = blank(model, len(prompts))[:, :1, 0]
        slots = torch.ones(len(prompts), s.slots, s.width).to(model.device)
        given = {"attention_mask": start + 1, "encoder_hidden_states": slots}
        return gpt2.generate(start, max_new_tokens=s.tokens, do_sample=False, use_cache=True, **given)

    return generate


def shipped(device, quick):
    studio = slotpaint.load(device=device)
    model = studio.model
    size = 2 if quick else 32
    parts = [slotpaint.FromConcept(concept.name) for concept in studio.library.concepts()]
    prompts = [Prompt(torch.tensor([s.vector for s in studio.compose(parts, seed=n).slots])) for n in range(size)]
    ways = {
        "ours": (lambda some: decode(model, some), 32),
        "one parallel pass": (lambda some: model.transformer(condition_on(model, some), blank(model, len(some))), 32),
        "cached, a token a pass": (lambda some: decode(model, some, 1), 4),
    }
    if model.device.type == "cuda":
        graphs = GraphedBatch(model, size, torch.bfloat16)
        ways["CUDA graphs, bfloat16"] = (lambda some: graphs.decode(some, range(len(some))), 32)
    if not quick:
        ways |= {"transformers": (gpt2_like(model), 4), "no cache": (lambda some: uncached(model, some), 4)}
    print(f"avatars on {model.device}: ms a picture, alone and in a batch of {size}, and as multiples of ours")
    ours = None
    for name, (way, count) in ways.items():
        way(prompts[:1])
        times = [
            min(milliseconds(way, batches) for _ in range(3 if count > 4 else 1))
            for batches in ([[prompt] for prompt in prompts[:count]], [prompts])
        ]
        ours = ours or times
        print(f"  {name:24}{times[0]:8.1f}{times[1]:8.1f}{times[0] / ours[0]:8.2f}{times[1] / ours[1]:8.2f}")


def random_paper_model(size):
    torch.manual_seed(0)
    return PaperSlate(paper_plan("bitmoji", {"image_size": size})[0]).eval(), Prompt(torch.randn(8, 192))


def bitmoji(device):
    model, prompt = random_paper_model(128)
    model.to(device)
    batch = Batch(model, 1)
    passes = 1
    batch.add([prompt], [0])
    while not batch.step():
        passes += 1
    print(f"the Bitmoji preset with random weights, one request: {passes} passes for {model.settings.tokens} tokens")
    for name, way, repeats in (
        ("ours", decode, 3),
        ("with no guessing", lambda *given: decode(*given, 1), 3),
        ("no cache", uncached, 1),
    ):
        best = min(milliseconds(lambda some, way=way: way(model, some), [[prompt]]) for _ in range(repeats))
        print(f"  {name:24}{best:8.0f} ms")


def added_memory(size, count):
    """A row's memory is all taken when it joins, so a few passes show it."""
    torch.set_num_threads(1)
    model, prompt = random_paper_model(size)
    before = megabytes(kind="VmRSS")
    batch = Batch(model, count)
    batch.add([prompt] * count, range(count))
    for _ in range(3):
        batch.step()
    return megabytes(kind="VmRSS") - before


def memory():
    print("MB that decoding adds to that model, for batches of 1, 8 and 32")
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        for size in (64, 96, 128):
            print(
                f"  {(size // 4) ** 2:5} tokens", *(f"{pool.apply(added_memory, (size, n)):6.0f}" for n in (1, 8, 32))
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--quick", action="store_true", help="two pictures, and none of the slow baselines")
    args = parser.parse_args()
    torch.set_num_threads(1)
    if args.device == "cpu" and not args.quick:
        memory()
    with torch.inference_mode():
        shipped(args.device, args.quick)
        if not args.quick:
            bitmoji(args.device)
