"""A merchant is revoked under load, and all that is its own must stop."""

import secrets
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import NamedTuple

from tests.chaos.checker import ENDED, Finding
from tests.chaos.rig import StalledError
from tests.chaos.upstream import ANYONE, OPERATOR
from tests.webhook_receiver import Receiver

_TRIES = 3
_QUEUED = 5
_TIME_TO_SPREAD = timedelta(seconds=3)


class Revocation(NamedTuple):
    merchant: str
    at: datetime
    link: str
    link_statuses: set[int]
    """What the link gave straight afterwards."""
    stopped: int
    receiver: Receiver


def revoke_merchant(scene):
    """It has happened only if it caught a job unfinished."""
    for _ in range(_TRIES):
        scene.upstream.revocations.append(revocation := _revoke_a_new_merchant(scene))
        if revocation.stopped:
            return
    raise StalledError(f"{_TRIES} merchants were revoked, and none of their jobs stopped")


def _revoke_a_new_merchant(scene):
    rig, upstream, progress = scene.rig, scene.upstream, scene.progress
    name = rig.until("a merchant is added", partial(_add_merchant, rig, upstream))
    document, receiver = partial(upstream.new_document, merchant=name), upstream.listen(name)
    finished = [upstream.job_of(document(kind)) for kind in ("typed", "scan")]
    for job_id in finished:
        progress.until_state(job_id, ENDED)
    made = upstream.request("POST", name, f"/v1/jobs/{finished[0]}/links", json={"artifact": "pdf"})
    link = made.raise_for_status().json()["path"]
    rig.until("the link works", lambda: upstream.statuses(ANYONE, link) == {200})
    rig.until("the webhook tells of both jobs", lambda: _told(receiver, "job.ready") == {*finished})

    faxes = [document("fax", fate="before_revocation") for _ in range(_QUEUED)]
    with ThreadPoolExecutor(_QUEUED) as pool:
        queued = list(pool.map(upstream.job_of, faxes))
    upstream.request("POST", OPERATOR, f"/v1/merchants/{name}/revoke").raise_for_status()
    at, link_statuses = datetime.now(UTC), upstream.statuses(ANYONE, link)

    rig.until("both replicas refuse the token", partial(_is_shut_out, upstream, name))
    for offer in (upstream.upload, upstream.send_event):
        offer(document("scan", fate="after_revocation"))
    for job_id in queued:
        progress.until_state(job_id, ENDED)
    stopped = sum(progress.jobs[job_id]["state"] == "rejected" for job_id in queued)
    return Revocation(name, at, link, link_statuses, stopped, receiver)


def _told(receiver, kind):
    return {post.event["data"]["job_id"] for post in receiver.of(kind)}


def _add_merchant(rig, upstream):
    """A new name each time, since a token whose answer was lost is never shown again."""
    name = f"yew-{secrets.token_hex(4)}"
    answer = upstream.request_once("POST", OPERATOR, "/v1/merchants", json={"name": name})
    if not (answer and answer.is_success):
        return None
    rig.tokens[name] = answer.json()["token"]
    return name


def _is_shut_out(upstream, merchant):
    return upstream.statuses(merchant, "/v1/jobs/none") == {401}


def check_revocations(topics, upstream):
    for revocation in upstream.revocations:
        for detail in _still_going(topics, upstream, revocation):
            yield Finding("revoked", f"{revocation.merchant}: {detail}")


def _still_going(topics, upstream, revocation):
    statuses = revocation.link_statuses | upstream.statuses(ANYONE, revocation.link)
    if statuses != {410}:
        yield f"its link gave {statuses}"
    # Only the revocation rejects these jobs, so any word of that was sent after it.
    if told := _told(revocation.receiver, "job.rejected"):
        yield f"its webhook still told of {sorted(told)}"
    if not _is_shut_out(upstream, revocation.merchant):
        yield "its token works again"
    for (merchant, _), (*_, job) in topics.states.items():
        published = merchant == revocation.merchant and job["state"] == "ready"
        if published and job["ocr_finished_at"] > revocation.at + _TIME_TO_SPREAD:
            yield f"{job['job_id']} was still being read, and was published all the same"
