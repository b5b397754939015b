from collections import Counter
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from pageline.jobs.events import DeadLetter, ReadyEvent
from pageline.jobs.facts import Failed
from pageline.jobs.model import FailureClass, Stage, State
from tests.ledger.simulation import POLICY, Simulation

DOCUMENTS = st.lists(st.lists(st.booleans(), min_size=1, max_size=9), min_size=1, max_size=3)


@settings(derandomize=True, max_examples=120, deadline=None)
@given(DOCUMENTS, st.randoms(use_true_random=True), st.sampled_from([0, 0.15]))
def test_any_order_repeats_and_restarts_end_each_job_exactly_once(documents, random, fault_rate):
    ledger = Simulation(window=random.choice([8, 64]))
    facts = [ledger.accepted(pages) for pages in documents]
    history, order = [], list(State)
    while facts or ledger.tasks or any(job.open for job in ledger.jobs.values()):
        before = dict(ledger.jobs)
        if ledger.tasks and random.random() < 0.6:
            task = ledger.tasks.pop(random.randrange(len(ledger.tasks)))
            ledger.tasks += [task] * (random.random() < 0.15)
            fails = random.random() < fault_rate
            facts += [ledger.failure(task, "transient")] if fails else ledger.perform(task)
        elif facts:
            history.append(facts.pop(random.randrange(len(facts))))
            skewed = history[-1].at + timedelta(seconds=random.randint(-5, 5))
            ledger.fold(replace(history[-1], at=skewed), random.choice(history))
        elif not ledger.tasks:
            ledger.wait(30)
        if random.random() < 0.1:
            ledger.restart()
        for key, job in before.items():
            assert order.index(ledger.jobs[key].state) >= order.index(job.state)
            assert not job.state.ended or ledger.jobs[key].state is job.state

    assert Counter(event.job_id for event in ledger.events) == dict.fromkeys(ledger.pages, 1)
    for event in ledger.events:
        job = ledger.jobs[event.merchant, event.job_id]
        assert isinstance(event, ReadyEvent) == (job.state is State.READY)
        assert fault_rate or job.state is State.READY
        assert all(step.event != "failed" or job.failure.attempts == 3 for step in job.timeline)
        if job.state is State.READY:
            assert event.page_count == len(ledger.pages[job.job_id])
            assert job.accepted_at <= job.started_at <= job.ocr_finished_at <= job.published_at
    settled = dict(ledger.jobs), list(ledger.events), []
    ledger.fold(*history)
    assert (ledger.jobs, ledger.events, ledger.tasks) == settled


@pytest.mark.parametrize(
    ("scanned", "states"),
    [
        (True, ["queued", "preparing", "ocr", "validating", "stored", "ready"]),
        (False, ["queued", "preparing", "validating", "stored", "ready"]),
    ],
)
def test_only_scanned_pages_pass_through_ocr(scanned, states):
    ledger = Simulation()
    key = ledger.accept([scanned])

    ledger.run()

    assert [step.event for step in ledger.jobs[key].timeline] == states


def test_a_fact_from_another_epoch_changes_nothing():
    ledger = Simulation()
    key = ledger.accept()
    task = ledger.run_to(Stage.OCR)
    before = ledger.jobs[key]

    ledger.fold(*ledger.perform(replace(task, epoch=2)))

    assert ledger.jobs[key] == before


@pytest.mark.parametrize(
    ("failure_class", "state"), [("terminal", "rejected"), ("unknown", "failed")]
)
def test_a_fault_that_cannot_pass_ends_the_job_at_once(failure_class, state):
    ledger = Simulation()
    key = ledger.accept()

    ledger.fold(ledger.failure(ledger.take(Stage.PREPROCESSING), failure_class, "malformed"))

    assert (ledger.jobs[key].state, ledger.jobs[key].reason) == (state, "malformed")
    (letter,) = ledger.events
    assert isinstance(letter, DeadLetter)
    assert (letter.reason, letter.correlation_id) == ("malformed", "c")


def test_a_retry_survives_a_restart_waits_its_time_and_holds_up_no_other_job():
    ledger = Simulation(window=8)
    first, second = ledger.accept(), ledger.accept()
    ledger.fold(ledger.failure(ledger.run_to(Stage.OCR), "delayed", retry_after=10_000))
    ledger.restart()

    ledger.run()
    ledger.wait(59)

    failure = ledger.jobs[first].failure
    assert (failure.attempts, failure.next_run_at) == (1, ledger.now + timedelta(seconds=1))
    assert (ledger.jobs[second].state, ledger.tasks) == ("ready", [])
    ledger.wait(1)
    assert ledger.run()[0].attempt == 2
    assert (ledger.jobs[first].state, ledger.jobs[first].failure) == ("ready", None)


@settings(derandomize=True)
@given(st.text(), st.integers(1, 200))
def test_backoff_doubles_with_jitter_up_to_its_cap(job_id, attempt):
    failed = Failed(Stage.CLEANUP, 0, attempt, FailureClass.TRANSIENT, "crashed")

    ceiling = min(2**attempt, 60)
    assert ceiling / 2 <= POLICY.seconds_until_retry(failed, job_id) <= ceiling


def test_a_lost_task_is_sent_again_at_no_cost_in_attempts():
    ledger = Simulation()
    key = ledger.accept()
    ledger.run_to(Stage.OCR)

    ledger.wait(599)
    assert not ledger.tasks
    ledger.wait(1)

    assert ledger.run()[0].attempt == 1
    assert ledger.jobs[key].state == "ready"


def test_the_deadline_counts_from_the_start_and_leaves_outages_out():
    ledger = Simulation()
    key = ledger.accept()
    ledger.wait(500)
    ledger.run_to(Stage.OCR)

    ledger.wait(100_000, outage=True)
    ledger.wait(7200)
    assert ledger.jobs[key].state == "ocr"
    ledger.wait(1)

    assert (ledger.jobs[key].state, ledger.jobs[key].reason) == ("failed", "deadline_exceeded")


def test_a_long_job_that_is_getting_on_outlasts_the_deadline():
    ledger = Simulation()
    key = ledger.accept(900)

    ledger.run(until=lambda: ledger.wait(8))

    job = ledger.jobs[key]
    assert job.state == "ready"
    assert job.published_at - job.started_at > timedelta(hours=2)


def test_a_job_whose_first_task_fails_at_once_has_started():
    ledger = Simulation()
    key = ledger.accept()

    ledger.fold(ledger.failure(ledger.take(Stage.PREPROCESSING), FailureClass.TRANSIENT))

    assert (ledger.jobs[key].state, ledger.jobs[key].started_at) == ("preparing", ledger.now)
