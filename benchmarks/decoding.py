"""Decoding and batching beside their baselines, in under two minutes: python benchmarks/decoding.py

Decoding is timed on one thread or a GPU, and the ways take turns. Batching is timed over HTTP, from the same machine.
"""

import argparse
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain

import httpx
import numpy as np
import torch
from serving import family, server

import slotpaint
from slotpaint.memory import keep_freed_memory
from slotpaint.model.decoding.batch import condition_on, decode
from slotpaint.model.decoding.graphs import serving_batch
from slotpaint.model.families.paper.network import PaperSlate
from slotpaint.model.interface import Prompt
from slotpaint.training.recipes.paper.schedule import paper_plan

CROWD = 32
CONCEPTS = ("background", "hair", "clothes", "face")


def one_pass(model, prompts, length=None):
    """All positions at once, which is the least that any decoder computes."""
    shape = len(prompts), length or model.settings.tokens, model.settings.digits
    return model.transformer(condition_on(model, prompts), torch.zeros(shape, dtype=torch.long, device=model.device))


def uncached(model, prompts):
    """As the official code does: the whole prefix again for each token."""
    return [one_pass(model, prompts, place + 1) for place in range(model.settings.tokens)][-1]


def products(model, _):
    """Only the products with the weights and the cache that each token needs, which bound token-by-token decoding."""
    sizes, transformer = model.settings, model.transformer
    blocks = [(block.own_in[1], block.own_out, block.mlp.up, block.mlp.down) for block in transformer.blocks]
    layers = chain(*blocks, [transformer.head[1]])
    weights = [part.numpy() for layer in layers for part in layer.weight.detach().split(1024)]
    cache = np.ones((2 * sizes.depth, sizes.heads, sizes.tokens, sizes.width // sizes.heads), np.float32)
    for place in range(sizes.tokens):
        for weight in weights:
            weight.dot(weight[0])
        np.matvec(cache[:, :, : place + 1], cache[:, :, 0])
    return torch.zeros(())


def compare(title, model, batches, ways, rounds):
    """Print each way's median milliseconds a picture, and its multiple of the first's."""
    clock = time.process_time if model.device.type == "cpu" else time.perf_counter
    times, outputs = {name: [] for name in ways}, {}
    for _ in range(rounds):
        for name, way in ways.items():
            start = clock()
            outputs[name] = torch.stack([way(model, batch).cpu() for batch in batches])
            times[name].append(1000 * (clock() - start) / sum(map(len, batches)))
    print(title)
    for name, each in times.items():
        took, ours = statistics.median(each), statistics.median(times["Slotpaint"])
        is_tokens = name != "Slotpaint" and outputs[name].dtype == torch.long
        same = f"{(outputs[name] == outputs['Slotpaint']).float().mean():9.2%} of tokens the same" if is_tokens else ""
        print(f"  {name:40}{took:8.1f} ms{took / ours:7.2f}x{same}", flush=True)


@torch.inference_mode()
def decoding(device, rounds, quick):
    ways = {"Slotpaint": decode, "One parallel pass": one_pass, "Torch, a token a pass": partial(decode, window=1)}
    studio = slotpaint.load(device=device)
    drawn = (studio.compose(list(map(slotpaint.FromConcept, CONCEPTS)), seed=seed) for seed in range(CROWD))
    prompts = [Prompt(torch.tensor([slot.vector for slot in result.slots])) for result in drawn]
    graphs = serving_batch(studio.model, CROWD)
    served = {"CUDA graphs": lambda _, some: graphs.decode(some, range(len(some)))} if device == "cuda" else {}
    slow = {} if quick else {"No cache": uncached}
    compare("avatars, alone", studio.model, [[one] for one in prompts[:4]], ways | served | slow, rounds)
    compare(f"avatars, in a batch of {CROWD}", studio.model, [prompts], ways | served, rounds)
    if quick:
        return
    torch.manual_seed(0)
    paper = PaperSlate(paper_plan("bitmoji", {})[0]).eval().to(device)
    ways |= {"The products alone, a token at a time": products} if device == "cpu" else {}
    title = "1,024 tokens and 8 layers, whose random weights fail every guess"
    compare(title, paper, [[Prompt(torch.randn(8, 192))]], ways, rounds)


def batching(device, rounds, count):
    with server("--device", device) as (url, process, _), httpx.Client(base_url=url, timeout=60) as client:

        def compose(seed):
            body = {"slots": [{"concept": name} for name in CONCEPTS], "seed": seed}
            return client.post("/compose", json=body).raise_for_status().json()["image"]

        def clocks():
            return np.array([time.perf_counter(), sum(sum(member.cpu_times()[:2]) for member in family(process.pid))])

        def send(clients):
            start = clocks()
            with ThreadPoolExecutor(clients) as pool:
                images = list(pool.map(compose, range(count)))
            return 1000 * (clocks() - start) / count, images

        send(CROWD)
        for _ in range(rounds):
            (alone, expected), (crowd, images) = send(1), send(CROWD)
            print(
                f"/compose: {alone[0]:.1f} ms a picture for one client, and {crowd[0]:.1f} for {CROWD}, which is "
                f"{alone[0] / crowd[0]:.2f}x the throughput. The server's processor time is {alone[1]:.1f} and "
                f"{crowd[1]:.1f} ms, and {sum(map(str.__eq__, images, expected))} of {count} pictures are the same."
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", choices=["decoding", "batching"])
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--requests", type=int, default=192, help="in each round of batching")
    parser.add_argument("--quick", action="store_true", help="only one round of decoding avatars")
    args = parser.parse_args()
    torch.set_num_threads(1)
    keep_freed_memory()
    if args.only != "batching":
        decoding(args.device, 1 if args.quick else args.rounds, args.quick)
    if args.only != "decoding" and not args.quick:
        batching(args.device, args.rounds, args.requests)
