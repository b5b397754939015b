"""A merchant's webhook. The URL and the secret go only into an encrypted object."""

import base64
import secrets
from contextlib import suppress
from datetime import timedelta
from typing import Annotated

import msgspec
from fastapi import APIRouter, Depends, HTTPException
from msgspec.structs import replace

from pageline.api.webhooks import SecretRotation, WebhookRequest, WebhookSecret, WebhookStatus
from pageline.errors import ReviewError
from pageline.jobs.facts import Noted
from pageline.jobs.model import now
from pageline.merchants.model import Webhook
from pageline.runtime import Runtime
from pageline.services.intake.api.context import Actor, Reader, Service, Submitter
from pageline.storage.store import MissingObjectError
from pageline.storage.vault import Box
from pageline.stream.follower import offset_range
from pageline.stream.topics import merchant_partition
from pageline.webhooks import endpoints
from pageline.webhooks.addresses import check_url
from pageline.webhooks.endpoints import Endpoint, name_of, prefix_of, read_endpoint

_LONGEST_OVERLAP_SECONDS = 30 * 24 * 3600

router = APIRouter(prefix="/v1/webhook", tags=["webhooks"])


async def _current(service: Service, merchant: Submitter, _: Reader) -> Webhook:
    """Both scopes: with one alone, a token could start reading events, or divert them."""
    await service.runtime.config.follower.catch_up()
    return endpoints.webhooks(service.runtime).get(merchant.name, Webhook(merchant.name))


_Current = Annotated[Webhook, Depends(_current)]


@router.put("")
async def set_webhook(
    service: Service, actor: Actor, before: _Current, request: WebhookRequest
) -> WebhookSecret:
    """Another URL is a new endpoint, with a new secret. The same URL again changes nothing."""
    runtime, url = service.runtime, request.url.strip()
    try:
        check_url(url, runtime.settings.webhook_networks)
    except ValueError as error:
        raise HTTPException(400, str(error)) from None
    with suppress(HTTPException, ReviewError):
        _, endpoint = await _open(runtime, before)
        if endpoint.url == url:
            return WebhookSecret(url, endpoint.secret)
    starts = await _ends_of_topics(runtime, before.merchant)
    webhook = Webhook(before.merchant, secrets.token_hex(8), starts=starts)
    await service.audit(webhook.merchant, actor, Noted("webhook_set", webhook.endpoint_id))
    box = await runtime.vault.create_box(prefix_of(webhook))
    made = await _publish(runtime, box, webhook, Endpoint(url, _new_secret()))
    if before.endpoint_id:
        await endpoints.erase(runtime, before)
    return made


@router.get("")
async def show_webhook(service: Service, webhook: _Current) -> WebhookStatus:
    box, endpoint = await _open(service.runtime, webhook)
    overlap_end = endpoint.old_secret_ends_at if len(endpoint.secrets(now())) > 1 else None
    return WebhookStatus(endpoint.url, overlap_end, await endpoints.last_delivery(box))


@router.post("/rotate")
async def rotate_webhook_secret(
    service: Service, actor: Actor, webhook: _Current, how: SecretRotation
) -> WebhookSecret:
    """During the overlap, each delivery carries a signature by either secret."""
    if not 0 <= how.overlap_seconds <= _LONGEST_OVERLAP_SECONDS:
        raise HTTPException(400, f"The overlap is 0 to {_LONGEST_OVERLAP_SECONDS} seconds.")
    box, old = await _open(service.runtime, webhook)
    ends_at = now() + timedelta(seconds=how.overlap_seconds)
    endpoint = Endpoint(old.url, _new_secret(), old.secret, ends_at)
    noted = Noted("webhook_secret_rotated", webhook.endpoint_id)
    await service.audit(webhook.merchant, actor, noted)
    made = await _publish(service.runtime, box, webhook, endpoint)
    await service.runtime.store.delete(prefix_of(webhook) + name_of(webhook))
    return made


@router.delete("", status_code=204)
async def remove_webhook(service: Service, actor: Actor, webhook: _Current) -> None:
    """The events that are still owed are dropped."""
    if webhook.endpoint_id:
        await service.audit(webhook.merchant, actor, Noted("webhook_removed", webhook.endpoint_id))
        await service.runtime.config.write(Webhook(webhook.merchant))
    # With whatever an interrupted request left.
    await service.runtime.store.delete_prefix(endpoints.merchant_prefix(webhook.merchant))


async def _open(runtime: Runtime, webhook: Webhook) -> tuple[Box, Endpoint]:
    if webhook.endpoint_id:
        with suppress(MissingObjectError):  # Another request has just removed it.
            box = await runtime.vault.open_box(prefix_of(webhook))
            return box, await read_endpoint(box, webhook)
    raise HTTPException(404, "No webhook is set.")


async def _publish(
    runtime: Runtime, box: Box, webhook: Webhook, endpoint: Endpoint
) -> WebhookSecret:
    webhook = replace(webhook, version=secrets.token_hex(8))
    await box.put(name_of(webhook), msgspec.json.encode(endpoint))
    await runtime.config.write(webhook)
    return WebhookSecret(endpoint.url, endpoint.secret)


async def _ends_of_topics(runtime: Runtime, merchant: str) -> dict[str, int]:
    partition = merchant_partition(merchant, runtime.settings.partitions)
    async with runtime.cluster.reader() as reader:
        return {
            topic: (await offset_range(reader, topic, partition)).stop
            for topic in endpoints.FOLLOWED
        }


def _new_secret() -> str:
    return endpoints.SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()
