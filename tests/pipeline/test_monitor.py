import os
import secrets
import signal
from collections import Counter

import pytest

from pageline.client.operator import Operator
from pageline.jobs.model import now
from tests.outside import eventually
from tests.stack import scan

UNDER_WAY = ("queued", "preparing", "ocr", "validating")


def latest(stack):
    return {job["job_id"]: job for job in stack.read("pageline.job-state")}.values()


def broken():
    return b"%PDF-1.7\n" + secrets.token_bytes(8)


def by_the_ledger(stack, job_ids):
    totals = Counter()
    for job_id in job_ids:
        job = stack.read("pageline.job-state", job_id=job_id)[-1]
        totals.update({job["state"]: 1, "pages": job["pages_done"]})
        for timing in job["timings"]:
            totals[timing["stage"], "wait"] += timing["wait_ms"]
            totals[timing["stage"], "work"] += timing["work_ms"]
    return totals


def by_the_monitor(operator):
    """The totals so far, once the monitor has seen all that happened before this call."""
    asked_at = now()

    def current():
        figures = operator.figures(minutes=180)
        return figures.updated_at and figures.updated_at > asked_at and figures

    totals = Counter()
    for minute in eventually(current).minutes:
        totals.update(
            pages=minute.pages,
            ready=minute.ready,
            rejected=minute.rejected,
            failed=minute.failed,
            kept=minute.freshness_kept,
        )
        for stage in minute.stages:
            totals[stage.stage, "wait"] += round(1000 * stage.wait_seconds * stage.tasks)
            totals[stage.stage, "work"] += round(1000 * stage.compute_seconds * stage.tasks)
    return totals


@pytest.fixture
def operator(stack):
    with Operator(stack.url, stack.env["PAGELINE_OPERATOR_TOKEN"]) as operator:
        yield operator


def test_the_figures_agree_with_the_ledger_after_a_kill_and_a_replay(stack, operator, new_merchant):
    name, client = new_merchant()

    def finish(*documents):
        sent = [client.submit(document).job_id for document in documents]
        return [client.wait(job_id).job_id for job_id in sent]

    finish(broken())  # so that there is a table to recover
    eventually(lambda: not any(job["state"] in UNDER_WAY for job in latest(stack)))
    before = by_the_monitor(operator)
    jobs = finish(scan("One", "Two", kind="TIFF"), broken())
    os.kill(stack.pid("monitor"), signal.SIGKILL)
    jobs += finish(scan("Three"))
    replay = ("replay", "--topic", "pageline.facts", "--from", "earliest", "--merchant", name)
    assert stack.run(*replay, "--yes").returncode == 0

    counted = by_the_monitor(operator)
    counted.subtract(before)
    assert counted == by_the_ledger(stack, jobs) + Counter(kept=2)
    assert (counted["pages"], counted["ready"], counted["rejected"]) == (3, 2, 1)
    assert not operator.figures().stale


def test_the_figures_are_for_operators_only(stack):
    assert stack.http.get("/v1/operator/figures").status_code == 403
