"""The faults. To add one, write a function of a `Scene` and mark it with `@fault`.

A fault returns once it has happened and is over, and raises StalledError if it could not happen.
It runs beside other faults, but never beside one of its own kind.
"""

import random
import signal
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from pageline.storage.layout import box_of
from tests import outside
from tests.chaos.checker import ENDED
from tests.chaos.progress import Progress
from tests.chaos.revocation import revoke_merchant
from tests.chaos.rig import MERCHANTS, PARTITIONS, PIPELINE, SESSION_SECONDS, Rig, replicas
from tests.chaos.upstream import Upstream

FAULTS = {}
_PAGE = r"ocr create .*-page-"
_BAIT_SECONDS = 8


@dataclass(frozen=True)
class Scene:
    rig: Rig
    upstream: Upstream
    progress: Progress
    chance: random.Random


def fault(inject):
    FAULTS[inject.__name__] = inject
    return inject


@contextmanager
def _armed(rig, pattern, action):
    trap = rig.traps.arm(pattern, action)
    try:
        yield partial(rig.traps.sprung, trap)
    finally:
        rig.traps.disarm(trap)


def _spring(pattern, action, scene):
    """Arm a trap, and send more scans for as long as none walks into it."""
    bait_at = time.monotonic() + _BAIT_SECONDS / 4

    def sprung_or_baited():
        nonlocal bait_at
        if time.monotonic() > bait_at:
            bait_at = time.monotonic() + _BAIT_SECONDS
            scene.upstream.offer(scene.upstream.new_document("scan"))
        return sprung()

    with _armed(scene.rig, pattern, action) as sprung:
        return scene.rig.until(f"a service passes `{pattern}`", sprung_or_baited)


FAULTS |= {
    "exit_after_ocr": partial(_spring, _PAGE, "exit"),
    "exit_after_admission": partial(_spring, r"intake created .*/admission", "exit"),
    "exit_among_artifacts": partial(_spring, r"publisher created .*/e\d+-", "exit"),
    "exit_between_store_and_state": partial(_spring, r"publisher send pageline.facts", "exit"),
    "exit_between_event_and_state": partial(_spring, r"ledger sent pageline.ready", "exit"),
    "publish_timeout_unsent": partial(_spring, r"publisher send pageline.facts", "timeout"),
    "publish_timeout_sent": partial(_spring, r"publisher sent pageline.facts", "timeout"),
    "ready_event_timeout": partial(_spring, r"ledger sent pageline.ready", "timeout"),
    "commit_timeout": partial(_spring, r"ledger committed", "timeout"),
}


@fault
def late_writers(scene):
    """Two stalled owners wake after their work was done again, each with other bytes to write.

    An OCR worker wakes once a publisher has read the page that replaced its own. That publisher
    wakes once the other has made the job ready.
    """
    rig = scene.rig
    reader = _spring(_PAGE, "stall", scene)
    _, job_id, _ = box_of(reader.point.split()[-1])

    def has_ended():
        return job_id in scene.progress.ended_ids

    with _armed(rig, rf"publisher create .*/{job_id}-u", "stall") as publisher:
        try:
            try:
                rig.until("another worker reads the page", lambda: publisher() or has_ended())
            finally:
                rig.processes[reader.replica].send_signal(signal.SIGCONT)
            rig.until("another publisher ends the job", has_ended)
        finally:
            if stalled := publisher():
                rig.processes[stalled.replica].send_signal(signal.SIGCONT)


def _running_replica(service, scene):
    names = scene.chance.sample(replicas(service), 2)
    return scene.rig.until(f"{service} is up", lambda: next(filter(scene.rig.is_up, names), None))


def _kill(rig, name):
    process = rig.processes[name]
    exits = process.exits

    def has_died():
        if process.exits == exits:
            process.send_signal(signal.SIGKILL)
        return process.exits > exits

    rig.until(f"{name} has died", has_died)


def _kill_service(service, scene):
    _kill(scene.rig, replica := _running_replica(service, scene))
    scene.rig.until(f"{replica} is back", partial(scene.rig.is_up, replica))


def _freeze_service(service, scene):
    process = scene.rig.processes[_running_replica(service, scene)]
    process.send_signal(signal.SIGSTOP)
    scene.rig.ending.wait(SESSION_SECONDS * scene.chance.uniform(1.5, 2.5))
    process.send_signal(signal.SIGCONT)


FAULTS |= {f"kill_{service}": partial(_kill_service, service) for service in PIPELINE}
FAULTS |= {f"freeze_{service}": partial(_freeze_service, service) for service in PIPELINE}


@fault
def kill_broker(scene):
    """The leader of a partition of the ready topic, once that partition has all its copies."""
    rig, number = scene.rig, scene.chance.randrange(PARTITIONS)
    admin = AdminClient({"bootstrap.servers": rig.kafka, **outside.QUIET})

    def whole_partition():
        with suppress(KafkaException, KeyError):
            topic = admin.list_topics("pageline.ready", timeout=5).topics["pageline.ready"]
            found = topic.partitions[number]
            if found.leader >= 0 and len(found.isrs) == len(found.replicas):
                return found
        return None

    _kill(rig, f"kafka-{rig.until('the partition is whole', whole_partition).leader}")
    rig.until("the broker is back", rig.broker.serves)


@fault
def store_outage(scene):
    """MinIO is killed. Events for files that are already in the inbox arrive while it is down."""
    rig, upstream = scene.rig, scene.upstream
    documents = [upstream.new_document("scan") for _ in range(2)]
    events = [upstream.put_in_inbox(document) for document in documents]
    rig.store.stop()
    try:
        for document, event in zip(documents, events, strict=True):
            upstream.announce(document, event)
        rig.ending.wait(rig.plan.outage_seconds)
    finally:
        rig.store.start()


@fault
def full_volume(scene):
    """It lasts until an upload has been refused for it, and three seconds more."""
    rig, upstream = scene.rig, scene.upstream
    document = upstream.new_document("scan")

    def is_refused():
        answer = upstream.request_once("POST", document.merchant, "/v1/jobs", content=document.data)
        return answer and answer.status_code == 507

    rig.traps.full_volume.touch()
    try:
        rig.until("an upload is refused with 507", is_refused)
        rig.ending.wait(3)
    finally:
        rig.traps.full_volume.unlink()
        upstream.offer(document)


@fault
def duplicates(scene):
    """A new document and some earlier ones, each offered four times at once, both ways."""
    upstream = scene.upstream
    new = upstream.new_document()
    # Offered again, a withdrawn document would rightly come back to life.
    earlier = [one for one in upstream.documents if one.merchant in MERCHANTS and not one.fate]
    for document in (new, *earlier[-2:-1], *scene.chance.choices(earlier, k=3)):
        event = upstream.put_in_inbox(document)
        for _ in range(2):
            upstream.soon(upstream.upload, document)
            upstream.soon(upstream.announce, document, event)


@fault
def withdrawal(scene):
    """A fax is withdrawn at once, or a moment after it has reached a state drawn at random."""
    upstream, chance = scene.upstream, scene.chance
    document = upstream.new_document("fax", fate="withdrawn")
    job_id, on_the_way = upstream.job_of(document), ("queued", "ocr", "validating")
    if (steps := chance.randrange(-1, len(on_the_way) + 1)) >= 0:
        scene.progress.until_state(job_id, (*on_the_way[steps:], *ENDED))
        scene.rig.ending.wait(chance.uniform(0, 0.1))
    upstream.request("DELETE", document.merchant, f"/v1/jobs/{job_id}").raise_for_status()
    scene.progress.until_state(job_id, ("withdrawn",))


fault(revoke_merchant)
