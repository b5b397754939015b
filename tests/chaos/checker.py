"""Holds what upstream was told against the public topics, the API and the bucket's listing."""

from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from typing import NamedTuple

from tests import outside
from tests.chaos.documents import READY
from tests.chaos.rig import MERCHANTS
from tests.stack import sha256

JOB_STATE = "pageline.job-state"
ENDED = ("ready", "rejected", "failed", "withdrawn")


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
        self.audited = Counter(
            (record["job_id"] or record["merchant"], record["action"])
            for record in outside.read(kafka, "pageline.audit")
        )


def check_topics(topics, upstream):
    uploads = _grouped(upstream.uploads, lambda offer: offer[0].key)
    events = _grouped(upstream.events, lambda offer: offer[0].key)
    may_be_dead = set()
    for document in upstream.documents:
        answers = [answer for _, answer in uploads.get(document.key, ())]
        event_ids = {event["event_id"] for _, event in events.get(document.key, ())}
        states = topics.states.get(document.key, [])
        if document.outcomes != [READY]:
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
    # A revoked merchant's token is simply no token.
    answers = [
        {"reason": "merchant_revoked"} if upload.status_code == 401 else upload.json()
        for upload in uploads
    ]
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
    for answer in answers:
        if document.refusal != (None if answer.get("job_id") else answer["reason"] or "no reason"):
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
    endings = [
        end for end, _ in groupby((one["state"], one["epoch"]) for one in states[first_end:])
    ]
    if len(endings) > 1 and [state for state, _ in endings] != ["ready", "withdrawn"]:
        yield "unstable", f"{name} changed after it had ended"
    if (job["state"], (job["failure"] or {}).get("reason")) not in document.outcomes:
        yield "outcome", f"{name} is {job['state']}: {job['failure']}"
    ready, withdrawn = endings[0][0] == "ready", job["state"] == "withdrawn"
    if withdrawn and not (events and events[-1]["deleted"]):
        yield "withdrawn", f"the last ready event of {name} is not its deletion"
    deletions = sum(bool(event["deleted"]) for event in events)
    events = [event for event in events if not event["deleted"]]
    counts = {
        "ready events": (len(events), ready),
        "revisions": (len(job["revisions"]), ready),
        "dead letters": (len(topics.dead_letters.get(name, ())), not ready and not withdrawn),
        "deletion events": (deletions, withdrawn),
        "`archived` records": (topics.audited[name, "archived"], ready),
        "`withdrawn` records": (topics.audited[name, "withdrawn"], withdrawn),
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

    # The other merchants are revoked, and can ask nothing.
    known = [
        one for one in upstream.documents if one.key in topics.states and one.merchant in MERCHANTS
    ]
    with ThreadPoolExecutor(6) as pool:
        return [finding for findings in pool.map(check, known) for finding in findings]


def _check_served(topics, upstream, document):
    job = topics.states[document.key][-1]
    status = upstream.request("GET", document.merchant, f"/v1/jobs/{job['job_id']}").json()
    if status.get("state") != job["state"]:
        yield "unstable", f"the topic says {job['state']}, and the API {status}"
        return
    if job["state"] == "withdrawn":
        if upstream.statuses(document.merchant, f"/v1/jobs/{job['job_id']}/source") != {410}:
            yield "withdrawn", "its source is not answered with 410"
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
                # OCR sometimes takes the room around a 1 for a space, with no fault at all.
                pages = ["".join(page.split()) for page in served.text.split("\f")]
                if pages != [page.replace(" ", "") for page in document.pages]:
                    yield "text", f"it says {document.pages}, and was read as {pages}"


def check_store(topics, upstream):
    gone = [
        jobs[-1]["job_id"] for jobs in topics.states.values() if jobs[-1]["state"] == "withdrawn"
    ]
    for key in upstream.stored_keys():
        if key.startswith("jobs/") and any(job_id in key for job_id in gone):
            yield Finding("withdrawn", f"{key} is still stored")


def check_commands(rig):
    commands = [("verify",), *(("audit", "check", "--merchant", name) for name in rig.tokens)]
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda words: rig.command(*words), commands))
    for words, result in zip(commands, results, strict=True):
        if result.returncode:
            said = " ".join((result.stdout + result.stderr).split())[-400:]
            yield Finding(words[0], f"`{' '.join(words)}` said: {said}")
