"""One run: load and faults side by side, then the checks, then the replay and the checks again."""

import itertools
import logging
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field

from pageline.stream.topics import FACTS, INTAKE
from tests.chaos.checker import (
    Finding,
    Topics,
    check_api,
    check_commands,
    check_store,
    check_topics,
)
from tests.chaos.faults import FAULTS, Scene
from tests.chaos.progress import Progress
from tests.chaos.replay import check_replay, replay_everything, until_read
from tests.chaos.revocation import check_revocations
from tests.chaos.rig import Rig, StalledError
from tests.chaos.upstream import Upstream

_FAULTS_AT_ONCE = 4
_MOST_UNFINISHED = 60

log = logging.getLogger("chaos")


@dataclass
class Report:
    faults: Counter = field(default_factory=Counter)
    figures: dict = field(default_factory=dict)
    findings: list = field(default_factory=list)


def run(plan, folder):
    report, began = Report(), time.monotonic()
    with Rig(folder, plan) as rig, closing(Upstream(rig)) as upstream:
        log.info("the stack is up")
        with closing(Progress(rig)) as progress:
            try:
                _disturb(rig, upstream, progress, report)
                _check(rig, upstream, report)
            except StalledError as error:
                report.findings.append(Finding("stalled", str(error)))
            finally:
                rig.ending.set()
    report.figures["seconds"] = round(time.monotonic() - began)
    return report


def draw_faults(plan):
    """Every kind comes once before any comes again."""
    chance, kinds = random.Random(f"{plan.seed}/faults"), plan.only or tuple(FAULTS)
    decks = (chance.sample(kinds, len(kinds)) for _ in itertools.count())
    return list(itertools.islice(itertools.chain.from_iterable(decks), plan.faults))


def _disturb(rig, upstream, progress, report):
    plan, slots = rig.plan, threading.Semaphore(_FAULTS_AT_ONCE)
    turns = {kind: threading.Lock() for kind in FAULTS}

    def inject(number, kind):
        scene = Scene(rig, upstream, progress, random.Random(f"{plan.seed}/fault/{number}"))
        try:
            with turns[kind]:
                FAULTS[kind](scene)
                report.faults[kind] += 1
            log.info("fault %d, %s, is over; %d jobs ended", number, kind, len(progress.ended_ids))
        finally:
            slots.release()

    def offer(count):
        for _ in range(count):
            progress.until_at_most(_MOST_UNFINISHED, upstream.documents)
            while not (document := upstream.new_document()).makes_a_job:
                upstream.offer(document)
            upstream.offer(document)

    # Each fault strikes the share of the jobs that went in just before it.
    shares = plan.faults + 1
    counts = [(plan.jobs + number) // shares for number in range(shares)]
    with ThreadPoolExecutor(_FAULTS_AT_ONCE) as pool:
        try:
            injected = []
            for number, kind in enumerate(draw_faults(plan), 1):
                slots.acquire()
                offer(counts[number])
                injected.append(pool.submit(inject, number, kind))
            offer(counts[0])
            for fault in injected:
                fault.result()
            upstream.finish()
            progress.until_at_most(0, upstream.documents)
        except StalledError as error:
            report.findings.append(Finding("stalled", str(error)))
        except BaseException:
            rig.ending.set()
            raise


def _check_lasting(rig, topics, upstream):
    """What must hold both before the replay and after it."""
    for check in (check_topics, check_store, check_revocations):
        yield from check(topics, upstream)
    yield from check_commands(rig)


def _check(rig, upstream, report):
    rig.until_all_are_up()
    # A repeat of a finished document may still be on its way to a receipt.
    for topic in (INTAKE, FACTS):
        until_read(rig, topic)
    log.info("checking")
    before = Topics(rig.kafka)
    report.findings += check_api(before, upstream)
    report.findings += _check_lasting(rig, before, upstream)
    states = Counter(history[-1]["state"] for history in before.states.values())
    pages_read = len(rig.traps.notes("ocr"))
    report.figures |= {
        "jobs": states.total(),
        **states,
        "offers": len(upstream.uploads) + len(upstream.events),
        "ready_events": sum(
            not one["deleted"] for events in before.ready.values() for one in events
        ),
        "archived": sum(n for (_, action), n in before.audited.items() if action == "archived"),
        "revoked_merchants": len(upstream.revocations),
        "stopped_by_revocation": sum(one.stopped for one in upstream.revocations),
        "dead_letters": sum(map(len, before.dead_letters.values())),
        "ocr_runs": pages_read,
        "process_deaths": sum(process.exits for process in rig.processes.values()),
    }
    log.info("replaying, with %d findings so far", len(report.findings))
    report.figures["replayed"] = replay_everything(rig)
    after, more_pages = Topics(rig.kafka), len(rig.traps.notes("ocr")) - pages_read
    report.findings += check_replay(before, after, more_pages)
    again = _check_lasting(rig, after, upstream)
    report.findings += [
        Finding("replay", one.detail) for one in again if one not in report.findings
    ]
