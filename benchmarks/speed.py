"""Start-up, memory, drop-to-picture and decoding, each beside a baseline. Linux only: python benchmarks/speed.py"""

import re
import statistics
import subprocess
import sys
import time
from pathlib import Path

import torch
from serving import drag_onto_picture, editor, server

import slotpaint
from slotpaint.model.decoding import Prompt, decode, prepare

# From the release of the pointer to the frame after the history has gained a step.
TIME_NEXT_DROP = """() => { window.took = new Promise((done) => {
  const steps = () => document.querySelectorAll("[aria-label=History] li").length, before = steps();
  addEventListener("pointerup", () => {
    const start = performance.now();
    const check = () => requestAnimationFrame(steps() > before ? () => done(performance.now() - start) : check);
    check();
  }, { once: true, capture: true });
}) }"""


def peak_megabytes(status):
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) / 1024


def milliseconds(work, repeats=5):
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        work().cpu()
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times[1:])


def serving():
    start = time.monotonic()
    bare = subprocess.check_output([sys.executable, "-c", "import torch; print(open('/proc/self/status').read())"])
    print(f"importing torch alone: {time.monotonic() - start:.1f} s, {peak_megabytes(bare.decode()):.0f} MB")
    with server() as (url, process, ready), editor(url) as page:
        drops = []
        for tile in range(12):
            page.evaluate(TIME_NEXT_DROP)
            drag_onto_picture(page, tile)
            drops.append(page.evaluate("took"))
            page.wait_for_timeout(500)
        peak = peak_megabytes(Path(f"/proc/{process.pid}/status").read_text())
    print(f"the server: ready in {ready:.1f} s, at most {peak:.0f} MB while editing")
    print(f"drop to picture: median {statistics.median(drops):.0f} ms, slowest of {len(drops)} {max(drops):.0f} ms")


def uncached(model, prompts):
    condition, _ = prepare(model, prompts)
    tokens = torch.zeros(len(prompts), model.settings.tokens, model.settings.digits, dtype=torch.long).to(model.device)
    for place in range(tokens.shape[1]):
        tokens[:, place] = model.transformer(condition, tokens[:, : place + 1])[:, -1].argmax(-1)
    return tokens


@torch.inference_mode()
def decoding():
    torch.set_num_threads(1)
    studio = slotpaint.load()
    model, parts = studio.model, [slotpaint.FromConcept(concept.name) for concept in studio.library.concepts()]
    prompts = [Prompt(torch.tensor([s.vector for s in studio.compose(parts, seed=n).slots])) for n in range(16)]
    ways = {"no cache": uncached, "cached, a token a pass": lambda *given: decode(*given, 1), "as served": decode}
    for name, way in ways.items():
        alone, batched = (milliseconds(lambda n=n, way=way: way(model, prompts[:n])) / n for n in (1, 16))
        print(f"decoding on {model.device}, one thread, {name}: {alone:.1f} ms alone, {batched:.1f} ms each of 16")


if __name__ == "__main__":
    serving()
    decoding()
