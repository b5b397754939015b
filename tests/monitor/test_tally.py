"""The real ledger's records, counted by the monitor and read as an operator would."""

import random
from datetime import timedelta

import pytest
from msgspec.structs import replace
from prometheus_client import CollectorRegistry

from pageline.jobs.minutes import KEPT_MINUTES, MonitorReport, Reading, minute_of
from pageline.jobs.model import Stage, Timing
from pageline.services.monitor.gauges import Gauges
from pageline.services.monitor.tally import Tally
from pageline.settings import Settings
from pageline.stream.board import Board
from pageline.stream.codec import decode, encode
from tests.ledger.simulation import POLICY, Simulation

FRESHNESS = timedelta(minutes=10)


class Ledger(Simulation):
    """Keeps its job-state records. Every task waits 2 s and works 1 s."""

    def __init__(self):
        self.records = []
        super().__init__()

    def fold(self, *facts):
        before = dict(self.jobs)
        super().fold(*facts)
        for key, job in self.jobs.items():
            if job is not before.get(key):
                self.records.append((job, len(self.records), minute_of(self.now)))

    def perform(self, task):
        *started, result = super().perform(task)
        return [*started, replace(result, timing=Timing(task.stage, 2000, 1000))]

    def reject(self):
        self.fold(self.failure(self.take(Stage.PREPROCESSING), "terminal"))


def counted(records, rows=None):
    tally = Tally(rows or {}, FRESHNESS)
    for record in records:
        tally.count(*record)
    return tally


def store(rows, changes):
    return {key: value for key, value in (rows | dict(changes)).items() if value is not None}


def report(ledger, partition=0):
    news = counted(ledger.records).take_news(minute_of(ledger.now))
    return decode(encode(MonitorReport((Reading(partition, ledger.now, news),))), MonitorReport)


def figures(ledger):
    board = Board(Settings(partitions=1))
    board.take(report(ledger))
    return board.figures(ledger.now, KEPT_MINUTES)


def total(ledger, *names):
    return [sum(getattr(minute, name) for minute in figures(ledger).minutes) for name in names]


def test_pages_and_stage_times_count_once_however_often_the_facts_come():
    ledger = Ledger()
    ledger.accept(6)
    while ledger.tasks:
        facts = ledger.perform(ledger.tasks.pop(0))
        ledger.fold(*facts)
        ledger.fold(*facts)

    shown = figures(ledger)
    assert total(ledger, "pages", "ready", "freshness_kept") == [6, 1, 1]
    assert shown.pages_per_minute == 6 / 4
    assert {(one.wait_seconds, one.compute_seconds) for one in shown.stages} == {(2, 1)}
    assert [one.tasks for one in shown.stages if one.stage is Stage.OCR] == [6]


def test_a_job_that_the_ledger_ends_with_no_fact_is_counted():
    ledger = Ledger()
    ledger.accept()
    ledger.run_to(Stage.OCR)
    ledger.wait(POLICY.deadline_seconds + 1)

    assert total(ledger, "failed", "freshness_missed") == [1, 1]


def test_the_budget_burns_while_nothing_flows_and_a_late_job_is_missed_once():
    ledger = Ledger()
    ledger.accept()
    ledger.run()
    ledger.accept()
    ledger.wait(9 * 60, outage=True)
    assert [burn.rate for burn in figures(ledger).burn] == [None, 0]

    ledger.wait(2 * 60, outage=True)
    assert [burn.rate for burn in figures(ledger).burn] == pytest.approx([100, 50])
    ledger.run()
    assert total(ledger, "ready", "freshness_kept", "freshness_missed") == [2, 1, 1]


def test_a_rejection_counts_against_its_recipe_and_not_against_the_budget():
    ledger = Ledger()
    key = ledger.accept()
    ledger.run()
    ledger.decide(key, "reprocess")
    ledger.reject()
    ledger.accept()
    ledger.reject()
    ledger.run()
    ledger.wait(20 * 60)

    assert {one.recipe: one.rejection_ratio for one in figures(ledger).recipes} == {
        "r": 0.5,
        "new": 1,
    }
    assert total(ledger, "pages", "freshness_kept", "freshness_missed") == [1, 1, 0]


def eventful_records(chance):
    ledger = Ledger()
    for _ in range(80):
        roll = chance.random()
        if roll < 0.1:
            ledger.accept(chance.randint(1, 3))
        elif roll < 0.2:
            ledger.wait(chance.choice([30, 400]), outage=True)
        elif roll < 0.25 and ledger.jobs:
            ledger.decide(chance.choice(list(ledger.jobs)), "reprocess")
        elif ledger.tasks:
            task = ledger.tasks.pop(0)
            ledger.fold(*[ledger.failure(task, "terminal")] if roll < 0.3 else ledger.perform(task))
    return ledger.records


@pytest.mark.parametrize("seed", range(20))
def test_kills_in_the_middle_of_storing_change_no_row(seed):
    chance = random.Random(seed)
    records = eventful_records(chance)
    rows, read_to = {}, 0
    while read_to < len(records):
        read_to += chance.randint(1, 15)
        changes = counted(records[:read_to], rows).take_changes()
        rows = store(rows, changes[: chance.randint(0, len(changes))])

    rows = store(rows, counted(records, rows).take_changes())
    assert rows == store({}, counted(records).take_changes())


def test_nothing_but_the_cursor_outlives_the_window():
    ledger = Ledger()
    for _ in range(3):
        ledger.accept()
    ledger.run()
    tally = counted(ledger.records)
    rows = store({}, tally.take_changes())
    assert not [key for key in rows if key.startswith("job/")]

    tally.expire(minute_of(ledger.now + FRESHNESS) + 1 + KEPT_MINUTES)
    assert list(store(rows, tally.take_changes())) == ["cursor"]


def test_replicas_add_up_and_one_that_is_silent_makes_the_whole_stale():
    ledger, board = Ledger(), Board(Settings(partitions=2))
    ledger.accept(2)
    early = report(ledger, partition=1)
    ledger.run()
    board.take(report(ledger))
    assert board.figures(ledger.now, 1).stale

    for one in report(ledger, partition=1), report(ledger), early:
        board.take(one)
    whole = board.figures(ledger.now, 1)
    assert (whole.minutes[0].pages, whole.stale) == (4, False)
    ledger.wait(60)
    board.take(report(ledger))
    assert board.figures(ledger.now, 1).stale


def test_the_gauges_show_the_figures():
    ledger, gauges, registry = Ledger(), Gauges(), CollectorRegistry()
    registry.register(gauges)
    ledger.accept(8)
    ledger.run()
    ledger.accept()
    ledger.reject()
    ledger.accept()
    ledger.fold(ledger.failure(ledger.take(Stage.PREPROCESSING), "unknown"))
    gauges.figures = figures(ledger)

    def value(name, **labels):
        return registry.get_sample_value(f"pageline_monitor_{name}", labels)

    assert value("pages_per_minute") == 2
    assert value("stage_seconds", stage="ocr", part="wait") == 2
    assert value("stage_seconds", stage="ocr", part="compute") == 1
    assert value("rejection_ratio", recipe="r") == 1 / 3
    assert value("freshness_burn_rate", window="5m") == pytest.approx(50)
