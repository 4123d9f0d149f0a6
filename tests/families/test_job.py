"""Training as a job, with the toy family, as it is the quickest to train."""

from dataclasses import replace

import pytest

import slotpaint
from slotpaint import Cancelled, TrainingJob, TrainingSpec
from slotpaint.events import Finished, Message, Progress, Samples, Started, Stopped


@pytest.fixture
def spec(flags, tmp_path):
    return TrainingSpec(flags, name="flags", preset="stripes", pictures=60, minutes=0.02, threads=1, data_dir=tmp_path)


def training(events):
    return [event for event in events if isinstance(event, Progress) and event.stage == "Training"]


def test_a_job_tells_its_listeners_and_prints_nothing(spec, capfd):
    events = []
    folder = TrainingJob(spec, [events.append]).run()
    assert events[0] == Started(spec.data_dir / "runs" / "flags", folder) and events[-1] == Finished(folder)
    steps = training(events)
    assert [step.done for step in steps] == sorted(step.done for step in steps)
    assert steps[-1].final and steps[-1].done == steps[-1].total and "pixels" in steps[-1].losses
    assert {Samples, Message} <= set(map(type, events))
    assert (events[0].run_folder / "samples.png").exists() and list(events[0].run_folder.glob("logs/*tfevents*"))
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("stage", ["Reading", "Training", "Encoding the library"])
def test_a_cancelled_job_leaves_no_model_and_resumes_with_nothing_lost(spec, stage):
    before, after = [], []

    def cancel_midway(event):
        if isinstance(event, Progress) and event.stage == stage and event.done > 0:
            job.cancel()

    job = TrainingJob(spec, [before.append, cancel_midway])
    with pytest.raises(Cancelled):
        job.run()
    assert isinstance(before[-1], Stopped) and not list(spec.data_dir.glob("models/*"))
    assert (TrainingJob(spec, [after.append]).run() / "weights.safetensors").exists()
    if stage != "Reading":
        assert training(after)[0].done == training(before)[-1].done > 0


def test_a_refused_job_says_why_and_writes_nothing(spec):
    events = []
    with pytest.raises(slotpaint.InputError, match="slots: must be a valid integer") as refusal:
        TrainingJob(replace(spec, settings={"slots": 2.5}), [events.append]).run()
    assert events == [Stopped(refusal.value)] and not list(spec.data_dir.iterdir())
