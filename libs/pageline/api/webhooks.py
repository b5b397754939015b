"""A merchant's webhook, as the merchant sets and sees it."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True)
class WebhookRequest:
    url: str


@dataclass(frozen=True)
class SecretRotation:
    overlap_seconds: int = 86400
    """For how long deliveries are signed with the old secret too."""


@dataclass(frozen=True)
class Delivery:
    webhook_id: str
    at: datetime
    attempt: int
    result: str
    """delivered, refused, address_not_allowed, name_not_found, unreachable or timed_out."""
    status: int | None
    retry_at: datetime | None


@dataclass(frozen=True)
class WebhookStatus:
    url: str
    old_secret_ends_at: datetime | None
    last_delivery: Delivery | None


@dataclass(frozen=True)
class WebhookSecret:
    url: str
    secret: str
