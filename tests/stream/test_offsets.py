from types import SimpleNamespace

from hypothesis import given, settings
from hypothesis import strategies as st

from pageline.stream.offsets import PartitionWork


def records(*offsets):
    return [SimpleNamespace(offset=offset) for offset in offsets]


@settings(derandomize=True)
@given(st.lists(st.integers(0, 50), min_size=1, unique=True))
def test_a_commit_stops_at_the_lowest_unfinished_offset(finishing_order):
    work = PartitionWork(0, "", end=0, suspects=4)
    for _ in range(2):
        work.add(records(*sorted(finishing_order)))

    assert len(work.waiting) == len(finishing_order)
    for done, record in enumerate(records(*finishing_order)):
        assert work.to_commit()[0] == min(finishing_order[done:])
        work.finish(record)
    assert work.to_commit()[0] == max(finishing_order) + 1


def test_crashes_on_one_record_are_counted_from_owner_to_owner():
    commit, counts = (5, "busy"), []
    for _ in range(3):
        work = PartitionWork(*commit, end=9, suspects=4)
        work.add(records(5, 6))
        assert work.next_is_suspect
        counts.append(work.begin_alone(work.waiting.popleft()))
        commit = work.to_commit()

    assert counts == [0, 1, 2]


def test_nothing_is_suspect_after_an_orderly_handover():
    first = PartitionWork(0, "", end=2, suspects=4)
    first.add(records(0, 1))

    second = PartitionWork(*first.to_commit(leaving=True), end=2, suspects=4)
    second.add(records(0, 1))

    assert not second.next_is_suspect


def test_an_orderly_stop_during_a_suspects_run_is_no_crash():
    work = PartitionWork(5, "alone:1", end=9, suspects=4)
    work.add(records(5))
    work.begin_alone(work.waiting.popleft())

    assert work.to_commit(leaving=True) == (5, "alone:1")
