"""Start-up and memory beside a bare import of torch, and drop-to-picture: python benchmarks/first_minute.py"""

import statistics
import subprocess
import sys
import time

from serving import drag_onto_picture, editor, megabytes, server

# From the release of the pointer to the frame after the history has gained a step.
TIME_NEXT_DROP = """() => { window.took = new Promise((done) => {
  const steps = () => document.querySelectorAll("[aria-label=History] li").length, before = steps();
  addEventListener("pointerup", () => {
    const start = performance.now();
    const check = () => requestAnimationFrame(steps() > before ? () => done(performance.now() - start) : check);
    check();
  }, { once: true, capture: true });
}) }"""


def main():
    start = time.monotonic()
    script = "import torch; print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as bare:
        bare.stdout.readline()
        print(f"importing torch alone: {time.monotonic() - start:.1f} s, {megabytes(bare.pid):.0f} MB")
        bare.communicate(b"\n")
    with server() as (url, process, ready), editor(url) as page:
        drops = {0: [], 300: []}
        for tile, drag in enumerate([*drops] * 10):
            page.evaluate(TIME_NEXT_DROP)
            drag_onto_picture(page, tile, drag)
            drops[drag].append(page.evaluate("took"))
            page.wait_for_timeout(500)
        peak = megabytes(process.pid)
    print(f"the server: ready in {ready:.1f} s, at most {peak:.0f} MB while editing")
    for drag, took in drops.items():
        print(
            f"drop to picture after a drag of {drag} ms: median {statistics.median(took):.0f}, most {max(took):.0f} ms"
        )


if __name__ == "__main__":
    main()
