import secrets
import signal
import subprocess

import pytest

from tests import outside
from tests.outside import eventually
from tests.stack import PAGELINE, scan


def finish(client, document):
    return client.wait(client.submit(document).job_id)


def broken():
    return b"%PDF-1.7\n" + secrets.token_bytes(8)


def ids(entries):
    return [entry["job_id"] for entry in entries]


def test_jobs_are_listed_by_filter_and_shown_with_their_timeline(stack, new_merchant):
    name, client = new_merchant()
    good, bad = finish(client, scan("Listed")), finish(client, broken())

    def listed(*options):
        return ids(stack.ask("jobs", "list", "--merchant", name, *options))

    assert listed() == [bad.job_id, good.job_id]
    assert listed("--state", "rejected") == listed("--since", bad.accepted_at) == [bad.job_id]
    assert listed("--until", "1h") == []
    shown = stack.ask("jobs", "show", good.job_id)
    assert [step["event"] for step in shown["timeline"]][::5] == ["queued", "ready"]
    assert "WORKED MS" in stack.run("jobs", "show", good.job_id).stdout
    assert stack.http.get("/v1/operator/jobs").status_code == 403


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("jobs list --merchant dmeo", "no merchant 'dmeo'"),
        ("dlq list --merchant dmeo", "no merchant 'dmeo'"),
        ("replay --from earliest --merchant dmeo --yes", "no merchant 'dmeo'"),
        ("dlq redrive --since 1h --until 2h --yes", "ends before it starts"),
        ("dlq redrive --rate nan --yes", "not a rate"),
        ("reprocess --merchant demo --recipe tesseract --yes", "tesseract-1"),
        ("review approve f00d", "f00d: There is no such job"),
    ],
)
def test_a_slip_is_named_and_does_not_pass_for_nothing_to_do(stack, command, message):
    result = stack.run(*command.split())

    assert result.returncode
    assert message in result.stderr


def test_a_listing_goes_on_from_page_to_page(stack, new_merchant):
    name, client = new_merchant()
    sent = [finish(client, broken()).job_id for _ in range(3)]

    params = {"merchant": name, "limit": 2, "queue": "dead-letter"}
    with stack.http_as(stack.env["PAGELINE_OPERATOR_TOKEN"]) as http:
        first = http.get("/v1/operator/jobs", params=params).json()
        second = http.get("/v1/operator/jobs", params=params | {"after": first["next"]}).json()

    assert (ids(first["jobs"] + second["jobs"]), second["next"]) == (sent[::-1], None)


def test_a_redrive_takes_only_what_the_filter_names_and_does_not_loop(stack, new_merchant):
    name, client = new_merchant("--require", "Order")
    fixable, hopeless = finish(client, scan("No number")), finish(client, broken())
    stack.receipt(stack.send_event(b"", merchant=name, object_key="inbox/demo/x"))
    mine = ("--merchant", name)
    letters = stack.ask("dlq", "list", *mine)
    assert [one["reason"] for one in letters] == ["foreign_object", "malformed", "pattern_missing"]
    stack.run("merchant", "set", name, "--require", "")

    assert stack.ask("dlq", "redrive", *mine, "--dry-run")["done"] == 2
    assert stack.run("dlq", "redrive", *mine).returncode == 2
    assert client.status(fixable.job_id).epoch == 1
    redriven = stack.ask("dlq", "redrive", *mine, "--stage", "validation", "--yes")
    assert ids(redriven["jobs"]) == [fixable.job_id]
    job = client.wait(fixable.job_id)
    assert (job.state, job.epoch, job.revision, job.lane) == ("ready", 2, 1, "batch")

    assert stack.ask("dlq", "redrive", hopeless.job_id)["done"] == 1
    assert client.wait(hopeless.job_id).epoch == 2
    guarded = stack.run("dlq", "redrive", hopeless.job_id)
    assert (guarded.returncode, "loop guard" in guarded.stdout) == (1, True)
    assert stack.ask("reprocess", hopeless.job_id)["done"] == 0
    assert stack.ask("dlq", "redrive", hopeless.job_id, "--force")["done"] == 1


def test_a_reviewer_approves_retries_or_dismisses(stack, new_merchant):
    name, client = new_merchant("--require", "Order")
    approved, retried, dismissed = (finish(client, scan("As it is")).job_id for _ in range(3))
    rejected = finish(client, broken()).job_id
    assert ids(stack.ask("review", "--merchant", name)) == [dismissed, retried, approved]

    stack.run("review", "approve", approved)
    stack.run("review", "dismiss", dismissed)
    stack.run("review", "retry", retried)

    assert client.wait(approved).state == "ready"
    assert client.text(approved).strip() == "As it is"
    assert (client.wait(retried).epoch, client.status(dismissed).state) == (2, "failed")
    assert ids(stack.ask("review", "--merchant", name)) == [retried]
    assert stack.run("review", "approve", rejected).returncode == 1


def test_verify_names_each_mismatch_and_reprocess_repairs_it(stack, new_merchant):
    name, client = new_merchant()
    damaged, lost, doubled, sound = (finish(client, scan("Kept")).job_id for _ in range(4))
    assert stack.run("verify", "--merchant", name).returncode == 0
    text = stack.box(damaged, name) / "e1-text"
    text.write_bytes(text.read_bytes()[:-1])
    (stack.box(lost, name) / "e1-pdf").unlink()
    for record in outside.read_records(stack.kafka, "pageline.ready"):
        if record.key().endswith(doubled.encode()):
            outside.produce(
                stack.kafka,
                "pageline.ready",
                record.value(),
                key=record.key(),
                partition=record.partition(),
            )

    found = stack.ask("verify", "--merchant", name)["mismatches"]
    assert {one["job_id"]: one["kind"] for one in found} == {
        damaged: "object_damaged",
        lost: "object_missing",
        doubled: "event_doubled",
    }
    assert stack.run("verify").returncode == 1
    stack.run("reprocess", damaged, lost, doubled, "--recipe", "tesseract-1")

    for job in map(client.wait, (damaged, lost, doubled)):
        assert (job.revision, job.recipe_version) == (2, "tesseract-1")
    assert stack.ask("verify", "--merchant", name) == {"jobs": 4, "artifacts": 12, "mismatches": []}
    assert ids(
        stack.ask("reprocess", "--merchant", name, "--from-recipe", "ppocr-1", "--dry-run")["jobs"]
    ) == [sound]


def test_a_paused_stage_waits_and_a_replay_knows_what_is_left(stack, new_merchant):
    name, client = new_merchant()
    finish(client, scan("Before"))
    stack.run("pause", "ocr")
    try:
        job_id = client.submit(scan("During")).job_id
        assert client.status(job_id, wait=2).state == "ocr"
        assert "pageline resume ocr" in stack.run("drain", "ocr").stderr
        replay = ("replay", "--topic", "ocr.interactive", "--merchant", name, "--from", "earliest")
        planned = stack.ask(*replay, "--dry-run")
        assert planned["redone"] == 1
        assert sum(one["skipped"].get("epoch has ended", 0) for one in planned["partitions"]) == 1
        assert stack.ask(*replay, "--yes")["redone"] == 1
    finally:
        stack.run("resume", "ocr")

    assert client.wait(job_id).revision == 1


def test_a_drained_stage_is_empty_and_new_work_waits_in_the_ledger(stack):
    under_way = stack.client.submit(scan(*["Sheet"] * 14, kind="TIFF")).job_id
    try:
        drained = stack.ask("drain", "publisher")
        queued = stack.client.submit(scan("Later")).job_id
        assert [stage["tasks"] for stage in drained["stages"][:5]] == [0] * 5
        assert stack.client.status(queued, wait=1).state == "queued"
    finally:
        stack.run("resume", "publisher")

    assert {stack.client.wait(job_id).state for job_id in (under_way, queued)} == {"ready"}


def test_an_interrupted_replay_says_how_to_go_on(stack):
    for _ in range(12):
        stack.receipt(stack.send_event(b""))
    letters = len(stack.read("pageline.dead-letter"))
    command = [*PAGELINE, "replay", "--from", "earliest", "--rate", "1", "--yes"]

    def copies():
        return sum(bool(r.headers()) for r in outside.read_records(stack.kafka, "pageline.intake"))

    before = copies()
    with subprocess.Popen(command, env=stack.env, stderr=subprocess.PIPE, text=True) as replay:
        eventually(lambda: copies() > before)
        replay.send_signal(signal.SIGINT)
        rest = [line.split()[1:] for line in replay.stderr if "pageline replay" in line]

    assert rest
    assert all(stack.ask(*arguments, "--rate", "1000")["redone"] == 0 for arguments in rest)
    stack.receipt(stack.send_event(scan("After the copies")))
    assert len(stack.read("pageline.dead-letter")) == letters


@pytest.mark.parametrize("topic", ["pageline.ready", "pageline.job-state", "pageline.config"])
def test_the_ledgers_outputs_cannot_be_replayed(stack, topic):
    result = stack.run("replay", "--topic", topic, "--from", "earliest", "--yes")

    assert (result.returncode, "Only an input or work topic" in result.stderr) == (1, True)


def test_a_spike_across_merchants_pauses_the_stage_until_an_operator_resumes_it(
    stack, new_merchant
):
    clients = [new_merchant()[1] for _ in range(3)]

    def alert():
        for client in clients * 5:
            client.submit(broken())
        return next((one for one in stack.ask("stages")["stages"] if one["alert"]), None)

    try:
        paused = eventually(alert)
        assert (paused["stage"], paused["mode"]) == ("preprocessing", "paused")
        assert '"alert": "dead_letter_spike"' in (stack.data / "logs/ledger.log").read_text()
    finally:
        # The queued bad documents may be enough for a second spike.
        eventually(
            lambda: (
                not any(one["jobs"] for one in stack.ask("resume", "preprocessing")["partitions"])
            )
        )
    assert finish(clients[0], scan("Fine again")).state == "ready"
