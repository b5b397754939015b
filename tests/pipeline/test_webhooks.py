import json
import os
import signal

from pageline.client import Client
from tests.outside import eventually
from tests.pipeline.batching import record, write_manifest
from tests.webhook_receiver import Receiver


def owed(stack, merchant):
    """Folders come and go during the walk, which os.walk lets pass."""
    walk = os.walk(stack.data / "objects/webhooks" / merchant)
    return [name for folder, _, names in walk if "/due/" in folder for name in names]


def test_an_endpoint_hears_of_new_events_signed_and_without_content(stack, new_clinic, tmp_path):
    clinic = new_clinic()
    earlier = clinic.archive(record())
    stack.await_event("pageline.ready", job_id=earlier.job_id)
    with Receiver() as receiver:
        secret = json.loads(clinic.run("webhook", "set", receiver.url, "--json").stdout)["secret"]
        assert clinic.client.set_webhook(receiver.url).secret == secret
        manifest = write_manifest(tmp_path, {"good": record(), "bad": b"%PDF-1.7 Test Patient"})
        _, batch = clinic.submit(manifest, "--wait")
        clinic.client.withdraw(earlier.job_id)
        kinds = ("job.ready", "job.rejected", "batch.closed", "job.deleted")
        eventually(lambda: all(map(receiver.of, kinds)) and not owed(stack, clinic.name))

        ready, rejected, closed, deleted = (receiver.of(kind)[0].event["data"] for kind in kinds)
        assert len({post.id for post in receiver.posts}) == 4
        assert all(post.is_signed_by(secret) for post in receiver.posts)
        assert not any(b"Patient" in post.body for post in receiver.posts)
        assert all(clinic.http.get(one["path"]).is_success for one in ready["artifacts"])
        assert clinic.client.status(rejected["job_id"]).reason == rejected["reason"]
        assert (closed["batch_id"], closed["counts"]["archived"]) == (batch["batch_id"], 1)
        assert (deleted["job_id"], deleted["state"]) == (earlier.job_id, "withdrawn")
        assert "delivered" in clinic.run("webhook", "show").stdout

        def signers_of_next(*secrets):
            job_id = clinic.archive(record()).job_id.encode()
            post = eventually(lambda: [one for one in receiver.posts if job_id in one.body])[0]
            return [post.is_signed_by(one) for one in secrets]

        second = json.loads(clinic.run("webhook", "rotate", "--json").stdout)["secret"]
        assert signers_of_next(secret, second) == [True, True]
        third = clinic.client.rotate_webhook_secret(0).secret
        assert signers_of_next(secret, second, third) == [False, False, True]

    hidden = [receiver.marker.encode(), secret[6:].encode(), third[6:].encode()]
    files = [*stack.data.glob("logs/*"), *stack.data.glob(f"objects/webhooks/{clinic.name}/*/*-*")]
    seen = [file.read_bytes() for file in files] + [stack.probe("notifier", "/metrics").content]
    seen += [repr(stack.read(f"pageline.{topic}")).encode() for topic in ("config", "audit")]
    assert not any(one in data for one in hidden for data in seen)

    assert clinic.run("webhook", "remove").returncode == 0
    assert clinic.http.get("/v1/webhook").status_code == 404
    eventually(lambda: not (stack.data / "objects/webhooks" / clinic.name).exists())
    stack.await_event("pageline.audit", merchant=clinic.name, action="webhook_removed")
    actions = [line.get("action", "") for line in clinic.client.audit()]
    changes = [one.removeprefix("webhook_") for one in actions if one.startswith("webhook_")]
    assert changes == ["set", "secret_rotated", "secret_rotated", "removed"]


def test_retries_outlive_a_kill_and_a_dead_endpoint_holds_up_only_itself(stack, new_clinic):
    stuck, flaky = new_clinic(), new_clinic()
    with Receiver(None) as silent, Receiver(503) as receiver:
        stuck.client.set_webhook(silent.url)
        secret = flaky.client.set_webhook(receiver.url).secret
        for number in range(30):
            stuck.client.submit_referral(record(), f"r{number}", "2030-01")
        eventually(lambda: len(owed(stack, stuck.name)) >= 30 and silent.posts)

        flaky.archive(record())
        failed = eventually(lambda: flaky.client.webhook().last_delivery)
        assert (failed.result, failed.status, bool(failed.retry_at)) == ("refused", 503, True)
        assert len({post.id for post in silent.posts}) < 30

        os.kill(stack.pid("notifier"), signal.SIGKILL)
        receiver.answer = 200
        eventually(lambda: flaky.client.webhook().last_delivery.result == "delivered")
        assert len({(post.id, post.body) for post in receiver.posts}) == 1
        assert receiver.posts[-1].is_signed_by(secret)

        assert stack.run("merchant", "revoke", stuck.name).returncode == 0
        eventually(lambda: not owed(stack, stuck.name))
        heard = len(silent.posts)
        token = stack.ask("merchant", "restore", stuck.name)["token"]
        with Client(stack.url, token) as restored:
            silent.answer = 200
            job_id = restored.submit_referral(record(), "after", "2030-01").job_id
            eventually(lambda: silent.posts[heard:])
            assert [post.event["data"]["job_id"] for post in silent.posts[heard:]] == [job_id]
            restored.remove_webhook()
        flaky.client.remove_webhook()


def test_only_a_token_that_submits_and_reads_may_touch_the_webhook(stack, new_clinic):
    clinic = new_clinic()
    refusal = clinic.http.put("/v1/webhook", json={"url": "no url"})
    assert (refusal.status_code, "https://" in refusal.json()["detail"]) == (400, True)
    assert clinic.http.post("/v1/webhook/rotate", json={}).status_code == 404
    partial = (
        stack.ask("token", "add", one, "--merchant", clinic.name) for one in ("submit", "read")
    )
    tokens = [None, stack.env["PAGELINE_OPERATOR_TOKEN"], *(one["token"] for one in partial)]
    for token in tokens:
        with stack.http_as(token) as http:
            for method, path in (("PUT", ""), ("GET", ""), ("DELETE", ""), ("POST", "/rotate")):
                answer = http.request(method, f"/v1/webhook{path}", json={"url": "no url"})
                assert answer.status_code == (403 if token else 401)
