"""The last step of a run: every input topic again from its start, which must change nothing."""

from contextlib import closing, suppress
from functools import partial

from confluent_kafka import Consumer, KafkaException, TopicPartition

from pageline.api.operations import ReplayRequest
from pageline.services.intake.operations.replay import REPLAYABLE
from pageline.stream.topics import FACTS, REPLAY_HEADER, group_id
from tests import outside
from tests.chaos.checker import Finding

_AUDITED_ONCE = {"accepted", "archived", "withdrawn", "deleted", "link_issued", "merchant_revoked"}


def replay_everything(rig):
    """Returns how many records were copied, once the services have dealt with them all."""
    with rig.operator() as operator:
        for topic in REPLAYABLE:
            list(operator.replay(ReplayRequest(topic, None, None, None, None, 100_000, False)))
    # The facts come last, since every other topic's readers add to them.
    return sum(until_read(rig, topic) for topic in sorted(REPLAYABLE, key=FACTS.__eq__))


def until_read(rig, topic):
    """Wait until the topic's service has finished all that is on it. Counts the replay's copies."""
    records = outside.read_records(rig.kafka, topic)
    ends = {record.partition(): record.offset() + 1 for record in records}
    group = group_id("ledger" if topic == FACTS else topic.split(".")[1])
    places = [TopicPartition(topic, number) for number in ends]
    options = {"bootstrap.servers": rig.kafka, "group.id": group, "enable.auto.commit": False}

    def unread(asker):
        with suppress(KafkaException):
            commits = asker.committed(places, timeout=10) if places else []
            return sum(max(0, ends[one.partition] - max(0, one.offset)) for one in commits)
        return left

    def has_moved(asker, before):
        return unread(asker) < before

    left = sum(ends.values())
    with closing(Consumer(options | outside.QUIET)) as asker:
        while left := unread(asker):
            rig.until(f"{group} has read {topic}", partial(has_moved, asker, left))
    return sum(REPLAY_HEADER in dict(record.headers() or ()) for record in records)


def check_replay(before, after, pages_read):
    if after.ready != before.ready:
        yield Finding("replay", "there are new ready events")
    if after.states != before.states:
        yield Finding("replay", "there are new job states")
    if after.dead_letters != before.dead_letters:
        yield Finding("replay", "there are new dead letters")
    # The checker's own downloads and the replay itself are audited too.
    if new := {action for _, action in after.audited - before.audited} & _AUDITED_ONCE:
        yield Finding("replay", f"there are new audit records: {sorted(new)}")
    if pages_read:
        yield Finding("replay", f"OCR ran {pages_read} times")
