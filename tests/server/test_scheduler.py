import threading

import pytest

from slotpaint.server.scheduler import Scheduler


@pytest.fixture
def busy():
    """A scheduler that is held inside its first batch, the batches that it has run, and a way to let it finish."""
    batches, started, release = [], threading.Event(), threading.Event()

    def run(key, jobs):
        batches.append((key, list(jobs)))
        started.set()
        release.wait(30)
        return [f"{key}{12 // job}" for job in jobs]

    scheduler = Scheduler(run, largest_batch=4)
    scheduler.submit("first", [1])
    assert started.wait(30)

    def finish():
        release.set()
        scheduler.close()
        return batches[1:]

    return scheduler, finish


def test_waiting_requests_are_batched_by_key_up_to_the_limit(busy):
    scheduler, finish = busy
    futures = [scheduler.submit(*request) for request in [("a", [1, 2]), ("b", [3]), ("a", [4]), ("a", [6, 12])]]
    assert finish() == [("a", [1, 2, 4]), ("b", [3]), ("a", [6, 12])]
    assert [future.result(0) for future in futures] == [["a12", "a6"], ["b4"], ["a3"], ["a2", "a1"]]


def test_a_request_larger_than_the_limit_runs_whole(busy):
    scheduler, finish = busy
    scheduler.submit("a", [1] * 9)
    assert finish() == [("a", [1] * 9)]


def test_one_failure_spares_the_rest_of_its_batch(busy):
    scheduler, finish = busy
    good, bad = scheduler.submit("a", [2]), scheduler.submit("a", [0])
    finish()
    assert good.result(0) == ["a6"]
    assert isinstance(bad.exception(0), ZeroDivisionError)
