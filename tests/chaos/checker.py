"""Holds what upstream was told against the public topics and the API. It sees nothing else."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from tests import outside
from tests.stack import sha256

JOB_STATE = "pageline.job-state"
ENDED = ("ready", "rejected", "failed")


class Finding(NamedTuple):
    kind: str
    detail: str


def is_settled(job):
    return job["state"] in ENDED and not job["progress"]["leases"]


def _grouped(records, key):
    groups = defaultdict(list)
    for record in records:
        groups[key(record)].append(record)
    return dict(groups)


def _checksums(result):
    return frozenset((artifact["name"], artifact["sha256"]) for artifact in result["artifacts"])


class Topics:
    """All that is committed on the public topics at one moment."""

    def __init__(self, kafka):
        def read(topic, key):
            return _grouped(outside.read(kafka, topic), key)

        self.states = read(JOB_STATE, lambda job: (job["merchant"], job["source"]["sha256"]))
        self.ready = read("pageline.ready", lambda one: (one["merchant"], one["source_sha256"]))
        self.receipts = read("pageline.receipts", lambda receipt: receipt["event_id"])
        self.dead_letters = read(
            "pageline.dead-letter", lambda letter: letter["job_id"] or letter["correlation_id"]
        )


def check_topics(topics, upstream):
    uploads = _grouped(upstream.uploads, lambda offer: offer[0].key)
    events = _grouped(upstream.events, lambda offer: offer[0].key)
    may_be_dead = set()
    for document in upstream.documents:
        answers = [answer for _, answer in uploads.get(document.key, ())]
        event_ids = {event["event_id"] for _, event in events.get(document.key, ())}
        states = topics.states.get(document.key, [])
        if document.outcome[0] != "ready":
            may_be_dead |= event_ids | {job["job_id"] for job in states}
        faults = [*_check_answers(topics, document, answers, event_ids)]
        if document.makes_a_job and (answers or event_ids):
            faults += _check_job(topics, document, states)
        yield from (Finding(kind, f"{document}: {detail}") for kind, detail in faults)
    offered = {document.key for document in upstream.documents if document.makes_a_job}
    for key in (topics.states.keys() | topics.ready.keys()) - offered:
        yield Finding("doubled", f"{key} is a job that nobody asked for")
    for name in topics.dead_letters.keys() - may_be_dead:
        yield Finding("dead_letter", f"a good document got {topics.dead_letters[name]}")


def _check_answers(topics, document, uploads, event_ids):
    answers = [upload.json() for upload in uploads]
    firsts = sum(answer.get("duplicate") is False for answer in answers)
    for event_id in event_ids:
        receipts = topics.receipts.get(event_id)
        if not receipts:
            yield "lost", f"event {event_id} has no receipt"
            continue
        if any(receipt != receipts[0] for receipt in receipts):
            yield "doubled", f"event {event_id} has receipts that differ"
        if receipts[0]["outcome"] == "refused" and event_id not in topics.dead_letters:
            yield "lost", f"event {event_id} was refused with no dead letter"
        firsts += receipts[0]["outcome"] == "accepted"
        answers.append(receipts[0])
    job_ids = {one.get("job_id") for one in (*answers, *topics.states.get(document.key, ()))}
    if firsts > 1 or len(job_ids - {None}) > 1:
        yield "doubled", f"accepted as new {firsts} times, as {job_ids}"
    refusal = None if document.makes_a_job else document.outcome[1]
    for answer in answers:
        if refusal != (None if answer.get("job_id") else answer["reason"] or "no reason"):
            yield "outcome", f"upstream was told {answer}"


def _check_job(topics, document, states):
    if not states:
        yield "lost", "it has no job"
        return
    job, events = states[-1], topics.ready.get(document.key, [])
    name = job["job_id"]
    if not is_settled(job):
        owed = [lease["stage"] for lease in job["progress"]["leases"]]
        yield "stuck", f"{name} is {job['state']}, and waits for {owed}"
        return
    first_end = next(n for n, one in enumerate(states) if one["state"] in ENDED)
    if len({(one["state"], one["epoch"]) for one in states[first_end:]}) > 1:
        yield "unstable", f"{name} changed after it had ended"
    if (job["state"], (job["failure"] or {}).get("reason")) != document.outcome:
        yield "outcome", f"{name} is {job['state']}: {job['failure']}"
    ready = job["state"] == "ready"
    counts = {
        "ready events": (len(events), ready),
        "revisions": (len(job["revisions"]), ready),
        "dead letters": (len(topics.dead_letters.get(name, ())), not ready),
    }
    for what, (found, wanted) in counts.items():
        if found != wanted:
            yield "doubled" if found > wanted else "lost", f"{name} has {found} {what}"
    results = [*events, *(revision for one in states for revision in one["revisions"])]
    if len(set(map(_checksums, results))) > 1:
        yield "checksum", f"{name} was published with different checksums"


def check_api(topics, upstream):
    def check(document):
        faults = _check_served(topics, upstream, document)
        return [Finding(kind, f"{document}: {detail}") for kind, detail in faults]

    known = [document for document in upstream.documents if document.key in topics.states]
    with ThreadPoolExecutor(6) as pool:
        return [finding for findings in pool.map(check, known) for finding in findings]


def _check_served(topics, upstream, document):
    job = topics.states[document.key][-1]
    status = upstream.request("GET", document.merchant, f"/v1/jobs/{job['job_id']}").json()
    if status.get("state") != job["state"]:
        yield "unstable", f"the topic says {job['state']}, and the API {status}"
        return
    for event in topics.ready.get(document.key, [])[:1]:
        if _checksums(status) != _checksums(event):
            yield "checksum", "the API and the ready event give different checksums"
        for artifact in event["artifacts"]:
            # Bytes of another length than was promised arrive as a broken answer.
            tries = (
                upstream.request_once("GET", document.merchant, artifact["path"]) for _ in range(4)
            )
            served = next((answer for answer in tries if answer and answer.is_success), None)
            if not served or sha256(served.content) != artifact["sha256"]:
                yield "checksum", f"{artifact['path']} is not what the ready event says"
            elif artifact["name"] == "text":
                pages = tuple(" ".join(page.split()) for page in served.text.split("\f"))
                if pages != document.pages:
                    yield "text", f"it says {document.pages}, and was read as {pages}"


def check_verify(rig):
    result = rig.command("verify")
    if result.returncode:
        yield Finding("verify", " ".join((result.stdout + result.stderr).split())[-400:])
