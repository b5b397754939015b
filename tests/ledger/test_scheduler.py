import pytest

from pageline.jobs.model import Lane, Stage
from tests.ledger.simulation import Simulation


@pytest.mark.parametrize("documents", [[300], [1] * 300])
def test_the_backlog_waits_in_the_ledger_while_the_workers_stay_busy(documents):
    ledger = Simulation(window=64)
    for pages in documents:
        ledger.accept(pages)
    waiting = []

    def watch():
        waiting.append(sum(task.stage is not Stage.CLEANUP for task in ledger.tasks))

    ledger.run(until=watch)

    assert max(waiting) <= 16
    assert min(waiting[10:-80]) >= 2
    assert all(job.state == "ready" for job in ledger.jobs.values())


@pytest.mark.parametrize(
    "newcomer", [{"merchant": "small"}, {"merchant": "acme", "lane": Lane.INTERACTIVE}]
)
def test_a_newcomer_does_not_wait_behind_a_burst(newcomer):
    ledger = Simulation()
    for _ in range(200):
        ledger.accept(2)

    key = ledger.accept(**newcomer)

    assert ledger.tasks[-1].job_id == key[1]


def test_a_short_job_passes_the_same_merchants_long_one():
    ledger = Simulation()
    long = ledger.accept(500)
    ledger.run(until=lambda: ledger.jobs[long].pages_done > 10)

    short = ledger.accept(1)
    ledger.run(until=lambda: ledger.jobs[short].state.ended)

    assert ledger.jobs[long].pages_done < 60


def test_many_merchants_share_a_bounded_partition_and_take_turns():
    ledger = Simulation(window=16)
    for merchant in range(20):
        for _ in range(5):
            ledger.accept(merchant=f"m{merchant}")
    assert len(ledger.tasks) == 4

    starts = [task.merchant for task in ledger.run() if task.stage is Stage.PREPROCESSING]

    assert len(set(starts[:26])) == 20


def test_a_merchant_cannot_take_over_the_interactive_lane():
    ledger = Simulation()
    flood = [ledger.accept(lane=Lane.INTERACTIVE) for _ in range(50)]
    other = ledger.accept(merchant="other", lane=Lane.INTERACTIVE)

    assert [ledger.jobs[key].lane for key in flood] == ["interactive"] * 20 + ["batch"] * 30
    assert ledger.jobs[other].lane == "interactive"

    ledger.run()
    assert ledger.jobs[ledger.accept(lane=Lane.INTERACTIVE)].lane == "interactive"


def test_a_long_interactive_job_moves_to_the_batch_lane_once_it_is_measured():
    ledger = Simulation()
    ledger.accept(100, lane=Lane.INTERACTIVE)

    pages = [task for task in ledger.run() if task.stage is Stage.OCR]

    assert [task.lane for task in pages] == ["interactive"] * 2 + ["batch"] * 98
    assert {task.megapixels for task in pages[2:]} == {8}


@pytest.mark.parametrize(
    ("newcomer", "waits"),
    [({}, True), ({"merchant": "small"}, False), ({"lane": Lane.INTERACTIVE}, False)],
)
def test_a_commit_waits_only_for_those_who_have_plenty_under_way(newcomer, waits):
    ledger = Simulation(window=64)
    for _ in range(6):
        ledger.accept()

    ledger.book.fold(ledger.accepted(**newcomer), ledger.now)
    ledger.book.release(ledger.window, ledger.now)

    assert ledger.book.can_wait is waits


def test_the_last_job_of_a_burst_is_announced_at_once():
    ledger = Simulation()
    ledger.accept()
    (stored,) = ledger.perform(ledger.run_to(Stage.PUBLISHER))

    ledger.book.fold(stored, ledger.now)

    assert not ledger.book.can_wait


def test_an_expiry_is_committed_before_a_hold_can_overtake_it():
    ledger = Simulation()
    key = ledger.accept()
    ledger.run()

    ledger.book.expire(ledger.jobs[key], ledger.now)

    assert not ledger.book.can_wait
