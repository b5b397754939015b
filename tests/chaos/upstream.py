"""Upstream systems: they offer documents both ways, try again until told, and keep the answers."""

import itertools
import secrets
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import replace

import httpx
from botocore.exceptions import BotoCoreError, ClientError
from confluent_kafka import Producer

from tests import outside
from tests.chaos.documents import make_document
from tests.webhook_receiver import Receiver

OPERATOR, ANYONE = object(), None
_TRY_AGAIN = (429, 503, 507)


class Upstream:
    def __init__(self, rig):
        self._rig = rig
        self.documents = []
        self.uploads = []
        """Each document with the final answer to one upload of it."""
        self.events = []
        """Each document with an intake event that the broker has acknowledged."""
        self.revocations = []
        self._numbers = itertools.count()
        self._urls = itertools.cycle(rig.urls)
        self._offers = []
        self._receivers = ExitStack()
        self._pool = ThreadPoolExecutor(12)
        self._http = httpx.Client(timeout=30, trust_env=False)
        self._s3 = rig.store.client()
        self._producer = Producer(
            {"bootstrap.servers": rig.kafka, "reconnect.backoff.max.ms": 1000, **outside.QUIET}
        )

    def close(self):
        self._pool.shutdown(cancel_futures=True)
        self._http.close()
        self._s3.close()
        self._receivers.close()

    def listen(self, merchant):
        """Set its webhook to an endpoint that stays up for the rest of the run."""
        receiver = self._receivers.enter_context(Receiver())
        self.request("PUT", merchant, "/v1/webhook", json={"url": receiver.url}).raise_for_status()
        return receiver

    def new_document(self, kind=None, **changes):
        """The caller must offer it: from now on the checker expects it."""
        document = replace(make_document(self._rig.plan, next(self._numbers), kind), **changes)
        self.documents.append(document)
        return document

    def offer(self, document):
        self.soon(self.upload if document.over_http else self.send_event, document)

    def soon(self, action, *arguments):
        self._offers.append(self._pool.submit(action, *arguments))

    def finish(self):
        for offer in self._offers:
            offer.result()

    def request_once(self, method, merchant, path, url=None, **options):
        """To the replica at `url`, or to each in turn. None if that one is away."""
        token = self._rig.operator_token if merchant is OPERATOR else self._rig.tokens.get(merchant)
        headers = {"Authorization": f"Bearer {token}"} if merchant else {}
        url = url or next(self._urls)
        with suppress(httpx.TransportError):
            return self._http.request(method, url + path, headers=headers, **options)
        return None

    def request(self, method, merchant, path, **options):
        def attempt():
            answer = self.request_once(method, merchant, path, **options)
            return answer if answer and answer.status_code not in _TRY_AGAIN else None

        return self._insist("the API answers", attempt)

    def upload(self, document):
        path = f"/v1/jobs?lane={document.lane}"
        answer = self.request("POST", document.merchant, path, content=document.data)
        self.uploads.append((document, answer))
        return answer

    def job_of(self, document):
        """Upload it, and return its job's id."""
        return self.upload(document).raise_for_status().json()["job_id"]

    def statuses(self, merchant, path):
        """What the replicas answer, each for itself."""
        return {self.request("GET", merchant, path, url=url).status_code for url in self._rig.urls}

    def stored_keys(self):
        pages = self._s3.get_paginator("list_objects_v2").paginate(Bucket=self._rig.store.bucket)
        return [one["Key"] for page in pages for one in page.get("Contents", ())]

    def send_event(self, document):
        self.announce(document, self.put_in_inbox(document))

    def put_in_inbox(self, document):
        """Returns the event that would announce it."""
        (merchant, sha256), name = document.key, secrets.token_hex(8)
        key = f"inbox/{merchant}/{name}"

        def attempt():
            with suppress(BotoCoreError, ClientError):
                return self._s3.put_object(
                    Bucket=self._rig.store.bucket, Key=key, Body=document.data
                )

        self._insist("the inbox takes a file", attempt)
        ids = {"event_id": name, "merchant": merchant, "object_key": key, "sha256": sha256}
        return ids | {"lane": document.lane}

    def announce(self, document, event):
        def attempt():
            errors = []
            self._producer.produce(
                "pageline.intake",
                outside.encode_event(event),
                secrets.token_hex(4),  # A repeat may land on another partition.
                on_delivery=lambda error, _: errors.append(error),
            )
            self._rig.until("the broker answers", lambda: self._producer.flush(1) == 0 or errors)
            return self._rig.until("the broker's answer is read", lambda: errors) == [None]

        self._insist("the broker takes an event", attempt)
        self.events.append((document, event))

    def _insist(self, what, attempt):
        def paced():
            if not (done := attempt()):
                self._rig.ending.wait(0.4)
            return done

        plan = self._rig.plan
        return self._rig.until(what, paced, plan.patience_seconds + plan.outage_seconds)
