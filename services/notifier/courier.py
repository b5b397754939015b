"""Delivers one endpoint's notices. Couriers share no connection, thread or queue."""

import asyncio
import logging
import random
from collections.abc import Iterator
from contextlib import closing, suppress
from datetime import datetime
from functools import partial

import msgspec
from msgspec.structs import replace
from prometheus_client import Counter

from pageline.api.webhooks import Delivery
from pageline.errors import ReviewError
from pageline.jobs.model import now
from pageline.merchants.model import Webhook
from pageline.outages import outlast
from pageline.runtime import Runtime
from pageline.services.notifier.notices import Notice, retry_at
from pageline.services.notifier.outbox import DUE, Outbox
from pageline.services.notifier.posting import DELIVERED, Poster
from pageline.storage.store import MissingObjectError
from pageline.webhooks import endpoints

_AT_ONCE = 4
_PER_ROUND = 64
# A partition's last owner may add a notice after this one has looked.
_LONGEST_REST_SECONDS = 60
_UNREADABLE_REST_SECONDS = 5

ATTEMPTS = Counter("pageline_webhook_attempts", "Attempts at a delivery.", ["result"])
GIVEN_UP = Counter("pageline_webhooks_given_up", "Events that were never delivered.")

log = logging.getLogger(__name__)


class Courier:
    def __init__(self, runtime: Runtime, webhook: Webhook) -> None:
        self.webhook = webhook
        self._runtime = runtime
        self._prefix = endpoints.prefix_of(webhook)
        self._woken = asyncio.Event()
        self._noting = asyncio.Lock()

    async def accept(self, notice: Notice, at: datetime) -> None:
        """Returns once the notice is durable, unless its endpoint is gone."""
        try:
            await (await self._outbox()).add(notice, min(at, now()))
        except (MissingObjectError, ReviewError):
            self._give_up(notice.webhook_id)
        self._woken.set()

    async def run(self) -> None:
        with closing(Poster(self._runtime.settings.webhook_networks)) as self._poster:
            while True:
                self._woken.clear()
                try:
                    rest = await outlast(self._round)
                except* (MissingObjectError, ReviewError):
                    # Usually it has just been changed, and the config topic is about to say so.
                    log.warning("webhook_unreadable", extra={"merchant": self.webhook.merchant})
                    rest = _UNREADABLE_REST_SECONDS
                with suppress(TimeoutError):
                    async with asyncio.timeout(min(rest, _LONGEST_REST_SECONDS)):
                        await self._woken.wait()

    async def clear(self) -> None:
        """Once it has stopped: drop what nobody is owed any more."""
        if self._entry() is None:
            await endpoints.erase(self._runtime, self.webhook)
        elif self._runtime.config.is_revoked(self.webhook.merchant):
            await self._runtime.store.delete_prefix(self._prefix + DUE)

    async def _round(self) -> float:
        """Try the notices that are due. Returns the seconds until the next one is."""
        outbox = await self._outbox()
        earliest = await outbox.first(_PER_ROUND)
        if not (due := [name for at, name in earliest if at <= now()]):
            return (earliest[0][0] - now()).total_seconds() if earliest else _LONGEST_REST_SECONDS
        names = iter(due)
        async with asyncio.TaskGroup() as tasks:
            done = [tasks.create_task(self._work(outbox, names)) for _ in range(_AT_ONCE)]
        return 0 if all(task.result() for task in done) else _LONGEST_REST_SECONDS

    async def _work(self, outbox: Outbox, names: Iterator[str]) -> bool:
        """False if the endpoint is to get nothing more."""
        for name in names:
            webhook = self._entry()
            if webhook is None or self._runtime.config.is_revoked(webhook.merchant):
                return False
            await outlast(partial(self._deliver, outbox, webhook, name))
        return True

    async def _deliver(self, outbox: Outbox, webhook: Webhook, name: str) -> None:
        endpoint, began = await endpoints.read_endpoint(outbox.box, webhook), now()
        try:
            notice = await outbox.read(name)
        except ReviewError:
            self._give_up(name.rpartition("-")[2])
            await outbox.remove(name)
            return
        answer = await self._poster.post(endpoint, notice, began)
        ATTEMPTS.labels(answer.result).inc()
        first = notice.first_tried_at or began
        notice, again = replace(notice, attempts=notice.attempts + 1, first_tried_at=first), None
        if answer.result != DELIVERED:
            if again := retry_at(notice, now(), random.random()):
                await outlast(partial(outbox.add, notice, again))
            else:
                self._give_up(notice.webhook_id)
        # Each step outlasts an outage by itself, so that a full store causes no flood of posts.
        await outlast(partial(outbox.remove, name))
        last = Delivery(notice.webhook_id, began, notice.attempts, *answer, again)
        note = partial(outbox.box.overwrite, endpoints.LAST_DELIVERY, msgspec.json.encode(last))
        async with self._noting:
            await outlast(note)

    def _entry(self) -> Webhook | None:
        """The latest version, while this is still the merchant's endpoint."""
        entry = endpoints.webhooks(self._runtime).get(self.webhook.merchant)
        return entry if entry and entry.endpoint_id == self.webhook.endpoint_id else None

    async def _outbox(self) -> Outbox:
        box = await self._runtime.vault.open_box(self._prefix)
        return Outbox(self._runtime.store, box, self._prefix)

    def _give_up(self, webhook_id: str) -> None:
        GIVEN_UP.inc()
        which = {"merchant": self.webhook.merchant, "webhook_id": webhook_id}
        log.warning("webhook_given_up", extra=which)
