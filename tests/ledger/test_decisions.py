import pytest

from pageline.jobs.events import DeadLetter, ReadyEvent
from pageline.jobs.model import Stage
from pageline.merchants.model import Mode
from pageline.services.ledger.breaker import is_spike
from pageline.settings import Settings
from tests.ledger.simulation import Simulation


def fail_at(ledger, stage):
    task = ledger.run_to(stage)
    ledger.fold(ledger.failure(task, "unknown"))
    return task


def test_a_redrive_opens_one_epoch_and_the_old_one_stays_shut():
    ledger = Simulation()
    key = ledger.accept(3)
    old = fail_at(ledger, Stage.OCR)

    decision = ledger.decide(key, "redrive")
    ledger.fold(decision, *ledger.perform(old))
    assert ledger.jobs[key].pages_done == 0
    done = ledger.run()
    ledger.fold(decision)

    job = ledger.jobs[key]
    assert (job.state, job.epoch, job.open, job.redrives) == ("ready", 2, False, 0)
    assert {task.recipe.version for task in done if task.epoch == 2} == {"new"}
    assert [type(event) for event in ledger.events] == [DeadLetter, ReadyEvent]


def test_a_job_under_way_keeps_its_epoch_and_recipe():
    ledger = Simulation()
    key = ledger.accept()

    ledger.decide(key, "reprocess")

    assert {(task.epoch, task.recipe.version) for task in ledger.run()} == {(1, "r")}


def test_revisions_count_on_and_a_failed_reprocess_leaves_the_last_one_ready():
    ledger = Simulation()
    key = ledger.accept(2)
    ledger.run()

    ledger.decide(key, "reprocess")
    fail_at(ledger, Stage.OCR)
    job = ledger.jobs[key]
    assert (job.state, job.reason, job.pages_done, len(job.revisions)) == ("ready", None, 2, 1)
    assert job.dead_letter
    ledger.decide(key, "redrive")
    ledger.run()

    assert [getattr(event, "revision", None) for event in ledger.events] == [1, None, 2]


def test_an_approval_publishes_the_reviewed_pages_without_reading_again():
    ledger = Simulation()
    key = ledger.accept(4)
    fail_at(ledger, Stage.VALIDATION)
    assert [task.keep_pages for task in ledger.run()] == [True]

    ledger.decide(key, "approve")

    assert [(task.stage, task.approved_epoch) for task in ledger.run()[:2]] == [
        ("validation", 1),
        ("publisher", 1),
    ]
    assert ledger.events[-1].page_count == 4


@pytest.mark.parametrize(("mode", "state"), [(Mode.PAUSED, "validating"), (Mode.DRAINING, "ready")])
def test_a_held_partition_starts_nothing_new_until_it_resumes(mode, state):
    ledger = Simulation()
    first = ledger.accept()
    ledger.book.mode = mode
    second = ledger.accept()

    ledger.run()
    assert (ledger.jobs[first].state, ledger.jobs[second].state) == (state, "queued")
    ledger.book.mode = Mode.RUNNING
    ledger.wait(1)
    ledger.run()

    assert {job.state for job in ledger.jobs.values()} == {"ready"}


@pytest.mark.parametrize(
    ("letters", "merchants", "ready", "spike"),
    [(20, 3, 5, True), (19, 3, 0, False), (500, 2, 0, False), (70, 9, 7000, False)],
)
def test_a_spike_is_many_failures_across_merchants_that_outnumber_successes(
    letters, merchants, ready, spike
):
    failed = [DeadLetter(f"m{n % merchants}", *[None] * 8) for n in range(letters)]

    assert is_spike(failed, ready, Settings()) is spike


def test_a_drain_sends_a_lost_task_again_and_runs_out_no_deadline():
    ledger = Simulation()
    key = ledger.accept()
    ledger.run_to(Stage.OCR)
    ledger.book.mode = Mode.DRAINING

    ledger.wait(10_000)
    ledger.run()

    assert ledger.jobs[key].state == "ready"


def test_one_bad_batch_beside_two_stray_failures_is_no_spike():
    failed = [DeadLetter(name, *[None] * 8) for name in ["careless"] * 500 + ["one", "two"]]

    assert not is_spike(failed, 0, Settings())
