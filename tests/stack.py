"""`pageline up` in a folder, and what a user does with it."""

import hashlib
import io
import json
import os
import secrets
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx
from prometheus_client.parser import text_string_to_metric_families

from pageline.client import Client
from pageline.documents.samples import draw_page
from tests import outside

PAGELINE = (sys.executable, "-m", "pageline")
# Starting workers and partitions is most of what a stack costs.
LEAN = {"PAGELINE_WORKERS": "1", "PAGELINE_RESERVED_WORKERS": "0", "PAGELINE_PARTITIONS": "2"}


def scan(*pages, kind="PNG"):
    """A drawn document with one line on each page. No two are the same bytes."""
    first, *rest = (draw_page([line]) for line in pages)
    for x, shade in enumerate(secrets.token_bytes(32)):
        first.putpixel((x, 0), 252 + shade % 4)
    file = io.BytesIO()
    more = {"save_all": True, "append_images": rest} if rest else {}
    first.save(file, kind, dpi=(200, 200), **more)
    return file.getvalue()


def sha256(data):
    return hashlib.sha256(data).hexdigest()


class Stack:
    def __init__(self, data, pageline=PAGELINE, size=LEAN, **settings):
        self.data = data
        self._pageline = pageline
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("PAGELINE_")}
        self.env = inherited | {"PAGELINE_SESSION_TIMEOUT_SECONDS": "4"} | size | settings

    def __enter__(self):
        command = [*self._pageline, "up", "--data", self.data, "--port", "0"]
        self._up = subprocess.Popen(
            command, env=self.env, stdout=subprocess.PIPE, text=True, cwd=self.data.parent
        )
        if "ready" not in self._up.stdout.readline():
            self._up.communicate()
            raise AssertionError(f"The stack did not start. See {self.data / 'logs'}.")
        lines = (self.data / "client.env").read_text().split()
        self.env |= dict(line.split("=", 1) for line in lines)
        self.url, self.kafka = self.env["PAGELINE_URL"], self.env["PAGELINE_KAFKA"]
        self.client = Client(self.url, self.env["PAGELINE_TOKEN"])
        self.http = self.http_as(self.env["PAGELINE_TOKEN"])
        return self

    def __exit__(self, *_):
        self.client.close()
        self.http.close()
        self._up.terminate()
        self._up.communicate()
        assert self._up.returncode == 0

    def http_as(self, token):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return httpx.Client(base_url=self.url, headers=headers, timeout=90, trust_env=False)

    def run(self, *arguments, **env):
        command = [*self._pageline, *map(str, arguments)]
        return subprocess.run(
            command,
            env=self.env | env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=200,
        )

    def ask(self, *arguments):
        """The JSON that a command prints."""
        result = self.run(*arguments, "--json")
        assert result.stdout, result.stderr
        return json.loads(result.stdout)

    def pid(self, service):
        return int((self.data / "run" / f"{service}.pid").read_text())

    @contextmanager
    def frozen(self, service):
        pid = self.pid(service)
        os.kill(pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(pid, signal.SIGCONT)

    def probe(self, service, path):
        targets = json.loads((self.data / "targets.json").read_text())
        (address,) = next(one["targets"] for one in targets if one["labels"]["service"] == service)
        return httpx.get(f"http://{address}{path}", timeout=30, trust_env=False)

    def metric(self, service, name, **labels):
        """The largest value among the series that have these labels."""
        families = text_string_to_metric_families(self.probe(service, "/metrics").text)
        samples = (sample for family in families for sample in family.samples)
        return max(
            (s.value for s in samples if s.name == name and labels.items() <= s.labels.items()),
            default=0,
        )

    def read(self, topic, **wanted):
        return outside.read(self.kafka, topic, **wanted)

    def await_event(self, topic, **wanted):
        return outside.eventually(lambda: self.read(topic, **wanted))[0]

    def box(self, job_id, merchant="demo"):
        """The folder of a job's first upload."""
        return self.data / "objects/jobs" / merchant / job_id[:2] / f"{job_id}-u1"

    def inbox_path(self, key):
        return Path(self.env["PAGELINE_INBOX"]) / key.removeprefix("inbox/")

    def put_in_inbox(self, data, merchant="demo"):
        key = f"inbox/{merchant}/{secrets.token_hex(8)}"
        self.inbox_path(key).parent.mkdir(parents=True, exist_ok=True)
        self.inbox_path(key).write_bytes(data)
        return key

    def send_event(self, data, compression="none", headers=None, **fields):
        """Announce `data`, in the demo inbox unless `object_key` is given. Returns the event."""
        event = {"event_id": secrets.token_hex(8), "merchant": "demo", "sha256": sha256(data)}
        event |= fields
        event["object_key"] = fields.get("object_key") or self.put_in_inbox(data)
        value = outside.encode_event(event)
        outside.produce(
            self.kafka,
            "pageline.intake",
            value,
            key=event["event_id"],
            compression=compression,
            headers=headers,
        )
        return event

    def receipt(self, event):
        return self.await_event("pageline.receipts", event_id=event["event_id"])
