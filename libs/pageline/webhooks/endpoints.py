"""An endpoint's box: its URL and secrets, its last result, and the events that it is owed."""

from datetime import datetime

import msgspec

from pageline.api.webhooks import Delivery
from pageline.merchants.model import Webhook
from pageline.runtime import Runtime
from pageline.storage.layout import WEBHOOKS
from pageline.storage.store import MissingObjectError
from pageline.storage.vault import KEY_NAME, Box
from pageline.stream import topics

FOLLOWED = (topics.READY, topics.DEAD_LETTER, topics.BATCHES)
SECRET_PREFIX = "whsec_"
LAST_DELIVERY = "last"


class Endpoint(msgspec.Struct, frozen=True):
    url: str
    secret: str
    old_secret: str | None = None
    old_secret_ends_at: datetime | None = None

    def secrets(self, at: datetime) -> list[str]:
        if self.old_secret and self.old_secret_ends_at and at < self.old_secret_ends_at:
            return [self.secret, self.old_secret]
        return [self.secret]


def webhooks(runtime: Runtime) -> dict[str, Webhook]:
    """By merchant, those that are set."""
    return {one.merchant: one for one in runtime.config.entries(Webhook) if one.endpoint_id}


def merchant_prefix(merchant: str) -> str:
    return f"{WEBHOOKS}{merchant}/"


def prefix_of(webhook: Webhook) -> str:
    return f"{merchant_prefix(webhook.merchant)}{webhook.endpoint_id}/"


def name_of(webhook: Webhook) -> str:
    return f"endpoint-{webhook.version}"


async def read_endpoint(box: Box, webhook: Webhook) -> Endpoint:
    return msgspec.json.decode(await box.get(name_of(webhook)), type=Endpoint)


async def last_delivery(box: Box) -> Delivery | None:
    try:
        return msgspec.json.decode(await box.get(LAST_DELIVERY), type=Delivery)
    except MissingObjectError:
        return None


async def erase(runtime: Runtime, webhook: Webhook) -> None:
    await runtime.store.delete(prefix_of(webhook) + KEY_NAME)
    await runtime.store.delete_prefix(prefix_of(webhook))
