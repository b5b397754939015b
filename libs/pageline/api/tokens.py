"""Tokens, as operators make and see them."""

from dataclasses import dataclass
from datetime import datetime

from pageline.merchants.model import Scope


@dataclass(frozen=True)
class TokenRequest:
    scopes: tuple[Scope, ...]
    """submit, read or both; or index; or operate."""
    merchants: tuple[str, ...] = ()
    """One for submit and read. For index, the merchants to read, or none with `all_merchants`."""
    all_merchants: bool = False


@dataclass(frozen=True)
class Rotation:
    grace_seconds: int = 3600
    """For how long the old token goes on working."""


@dataclass(frozen=True)
class TokenStatus:
    token_id: str
    scopes: tuple[Scope, ...]
    merchants: tuple[str, ...]
    created_at: datetime | None
    expires_at: datetime | None


@dataclass(frozen=True)
class IssuedToken(TokenStatus):
    token: str
