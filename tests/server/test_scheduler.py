import threading
import time
from concurrent.futures import CancelledError

import pytest
import torch

from slotpaint.model.decoding.batch import Batch, decode
from slotpaint.model.families.paper.network import PaperSlate
from slotpaint.model.families.paper.settings import PaperSettings
from slotpaint.model.interface import Prompt
from slotpaint.server.scheduler import CAPACITY, Scheduler


def small_model(size=16):
    torch.manual_seed(0)
    sizes = {
        "image_size": size,
        "output_size": size,
        "levels": 64,
        "width": 16,
        "slot_width": 8,
        "depth": 1,
        "heads": 2,
    }
    return PaperSlate(PaperSettings(**sizes)).eval()


def prompts(*seeds):
    return [Prompt(torch.randn(1 + s % 5, 8, generator=torch.Generator().manual_seed(s)), s, s % 2) for s in seeds]


@pytest.fixture
def held():
    """A scheduler that is held inside its first pass, the rows of each pass, and a way to let it finish."""
    passes, started, release = [], threading.Event(), threading.Event()

    def on_pass(rows):
        passes.append(rows)
        started.set()
        release.wait(30)

    def finish():
        release.set()
        scheduler.close()
        return passes

    scheduler, model, gone = Scheduler(on_pass), small_model(), threading.Event()
    first = scheduler.submit(model, prompts(0), gone)
    assert started.wait(30)
    return scheduler, model, first, gone, finish


def test_requests_join_a_running_batch_and_get_what_they_would_alone(held):
    scheduler, model, first, _, finish = held
    seeds = [(1, 2), (3,), range(CAPACITY + 5)]
    futures = [scheduler.submit(model, prompts(*some)) for some in seeds]
    assert finish()[:2] == [1, CAPACITY]
    for future, some in zip([first, *futures], [(0,), *seeds], strict=True):
        assert torch.equal(future.result(0), torch.cat([decode(model, [prompt], 1) for prompt in prompts(*some)]))


def test_requests_that_come_together_are_conditioned_together(held, monkeypatch):
    scheduler, model, *_, finish = held
    counts, condition = [], model.condition
    monkeypatch.setattr(
        model, "condition", lambda slots, present: counts.append(len(slots)) or condition(slots, present)
    )
    for seed in range(4):
        scheduler.submit(model, prompts(seed))
    finish()
    assert counts == [4]


def test_a_client_that_has_gone_costs_no_more_passes(held):
    _, _, first, gone, finish = held
    gone.set()
    assert finish() == [1]
    with pytest.raises(CancelledError):
        first.result(0)


def test_a_slow_model_does_not_starve_a_fast_one(held, monkeypatch):
    scheduler, fast, *_, finish = held
    slow, order = small_model(), []
    monkeypatch.setattr(
        Batch, "step", lambda batch, step=Batch.step: time.sleep(0.1 * (batch.model is slow)) or step(batch)
    )
    for name, model in (("slow", slow), ("fast", fast)):
        scheduler.submit(model, prompts(1)).add_done_callback(lambda _, name=name: order.append(name))
    finish()
    assert order == ["fast", "slow"]


def test_a_bad_prompt_spares_the_rest(held):
    scheduler, model, first, _, finish = held
    bad, good = scheduler.submit(model, [Prompt(torch.ones(1, 3))]), scheduler.submit(model, prompts(2))
    finish()
    assert isinstance(bad.exception(0), RuntimeError)
    assert torch.equal(torch.cat([first.result(0), good.result(0)]), decode(model, prompts(0, 2)))


def test_running_out_of_memory_fails_only_the_request_that_cannot_run_alone(held, monkeypatch):
    scheduler, model, first, _, finish = held
    expected, real = decode(model, prompts(0, 2)), Batch.step

    def step(batch):
        if len(batch.labels) > 2:
            raise torch.OutOfMemoryError
        return real(batch)

    monkeypatch.setattr(Batch, "step", step)
    large, small = scheduler.submit(model, prompts(3, 4, 5)), scheduler.submit(model, prompts(2))
    finish()
    assert isinstance(large.exception(0), torch.OutOfMemoryError)
    assert torch.equal(torch.cat([first.result(0), small.result(0)]), expected)
