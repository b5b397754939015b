import random

import msgspec
import pytest
from msgspec.structs import replace

from pageline.audit.chain import BrokenChainError, checked
from pageline.audit.model import Head
from pageline.audit.signing import sign
from pageline.batches.model import Batch, Counts
from pageline.jobs.events import ReadyEvent
from pageline.jobs.facts import BatchSealed, BatchSettled, Fact, Stored, Withdrawn
from pageline.jobs.model import Artifact, Erase, FailureClass, Referral, Stage
from tests.ledger.simulation import KEY, Simulation


@pytest.mark.parametrize("seed", range(25))
def test_equal_bytes_are_archived_once_whatever_fails_repeats_or_restarts(seed):
    chance, ledger = random.Random(seed), Simulation(window=16)
    for _ in range(30):
        ledger.accept(record=chance.choice("abcdef"))
    while ledger.tasks:
        task = ledger.tasks.pop(chance.randrange(len(ledger.tasks)))
        if task.stage is Stage.VALIDATION and chance.random() < 0.3:
            ledger.fold(ledger.failure(task, FailureClass.TERMINAL, "invalid_record"))
        else:
            ledger.fold(*ledger.perform(task) * chance.randint(1, 2))
        if chance.random() < 0.1:
            ledger.restart()
            ledger.fold()

    jobs = ledger.jobs.values()
    originals = {job.source.sha256: job.job_id for job in jobs if job.state == "ready"}
    duplicates = [job for job in jobs if job.reason == "duplicate"]
    assert not any(job.open for job in jobs)
    assert len(originals) == sum(job.state == "ready" for job in jobs)
    assert duplicates
    assert all(job.failure.original == originals[job.source.sha256] for job in duplicates)


@pytest.mark.parametrize("together", [True, False])
def test_equal_bytes_that_are_both_approved_are_archived_once(together):
    ledger = Simulation()
    facts = [ledger.accepted() for _ in range(2)]
    for fact in facts:
        referral = Referral(fact.job_id, "2030-01")
        ledger.fold(replace(fact, body=replace(fact.body, referral=referral)))
        task = ledger.run_to(Stage.VALIDATION)
        ledger.fold(ledger.failure(task, FailureClass.UNKNOWN, "unreadable"))

    for fact in facts:
        ledger.decide((fact.merchant, fact.job_id), "approve")
        ledger.run(until=lambda: together)
    ledger.run()

    first, second = ledger.jobs.values()
    assert (first.state, second.state, second.reason) == ("ready", "rejected", "duplicate")
    assert second.failure.original == first.job_id
    assert sum(isinstance(one, ReadyEvent) for one in ledger.events) == 1


def test_a_record_needs_no_cleanup_and_still_has_its_deletion_record():
    ledger = Simulation()
    ledger.accept(record="a")

    assert [task.stage for task in ledger.run()] == ["validation", "publisher"]
    assert [one.action for one in ledger.audit] == ["accepted", "started", "archived", "deleted"]


def test_a_duplicate_does_not_keep_the_bytes_that_its_original_deleted():
    ledger = Simulation()
    ledger.accept(record="a")
    ledger.accept(record="a")
    report = Stored((Artifact("report", "application/pdf", "1" * 64, 1),))

    ledger.fold(ledger.fact(ledger.run_to(Stage.PUBLISHER), report))

    assert [task.erase for task in ledger.run()] == [Erase.SOURCE] * 2


def export(ledger):
    last = ledger.audit[-1]
    head = Head("acme", last.sequence, last.hash, ledger.now)
    return msgspec.to_builtins([*ledger.audit, replace(head, signature=sign(KEY, head))])


def test_the_trail_has_each_step_once_and_shows_any_change():
    ledger = Simulation()
    ledger.accept()
    ledger.fold(ledger.failure(ledger.run_to(Stage.OCR), FailureClass.TRANSIENT))
    ledger.restart()
    ledger.wait(10)
    ledger.fold(*(fact for task in ledger.run() for fact in ledger.perform(task)))

    lines = export(ledger)
    actions = [line["action"] for line in checked(lines, KEY.public_key())]
    assert actions == ["accepted", "started", "retried", "archived", "deleted"]
    for at, line in enumerate(lines):
        changes = [[line | {name: "0"}] for name in line]
        for change in [*changes, [], [line, line], [line | {"more": 1}]]:
            with pytest.raises(BrokenChainError):
                list(checked([*lines[:at], *change, *lines[at + 1 :]], KEY.public_key()))


def test_a_batch_is_sealed_once_and_closed_once():
    ledger = Simulation()
    sealed = Fact("acme", "", 0, ledger.now, BatchSealed("b", "2030-01", 1, "m"))
    settled = replace(sealed, body=BatchSettled("b", Counts(archived=1), "o"))

    for facts in (sealed, sealed), (settled, settled), (sealed, settled):
        ledger.fold(*facts)
        ledger.restart()

    assert [one.state for one in ledger.events if isinstance(one, Batch)] == ["open", "closed"]
    assert ledger.events[-1].audit_hash == ledger.audit[-1].hash


@pytest.mark.parametrize("steps", range(6))
def test_a_deletion_at_any_step_stands_until_the_file_comes_again(steps):
    ledger = Simulation()
    first = ledger.accepted()
    key = first.merchant, first.job_id
    ledger.fold(first)
    for _ in range(steps):
        ledger.fold(*ledger.perform(ledger.tasks.pop(0)))
    withdrawn = replace(first, body=Withdrawn(1))

    ledger.fold(withdrawn, first, withdrawn)
    assert ledger.jobs[key].state == "withdrawn"
    ledger.tasks.clear()
    ledger.fold(replace(first, body=replace(first.body, upload=2)), withdrawn)
    ledger.run()
    ledger.wait(1000)
    (erasure,) = ledger.run()

    assert (erasure.erase, erasure.upload) == (Erase.EVERYTHING, 1)
    assert (ledger.jobs[key].state, ledger.jobs[key].open) == ("ready", False)
    events = [one.deleted for one in ledger.events if isinstance(one, ReadyEvent)]
    assert events == [None] * (steps >= 4) + ["withdrawn", None]


def test_a_held_job_is_neither_withdrawn_nor_expired():
    ledger = Simulation()
    key = ledger.accept()
    ledger.run()
    ledger.held.add(key)

    ledger.book.expire(ledger.jobs[key], ledger.now)
    ledger.fold(Fact(*key, 0, ledger.now, Withdrawn(1)))
    assert ledger.jobs[key].state == "ready"

    ledger.held.clear()
    ledger.book.expire(ledger.jobs[key], ledger.now)
    ledger.fold()
    assert ledger.jobs[key].state == "expired"
