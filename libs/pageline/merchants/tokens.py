"""Bearer tokens. Only their hashes are stored."""

import hashlib
import secrets

from pageline.jobs.model import now
from pageline.merchants.model import Scope, Token


def new_token() -> str:
    return f"pl_{secrets.token_urlsafe(32)}"


def token_hash(secret: str) -> str:
    """A plain hash is enough: a token has 256 random bits, so there is nothing to guess."""
    return hashlib.sha256(secret.encode()).hexdigest()


def merchant_token(secret: str, merchant: str) -> Token:
    return Token(token_hash(secret), (Scope.SUBMIT, Scope.READ), merchant, created_at=now())


def operator_token(secret: str) -> Token:
    return Token(token_hash(secret), (Scope.OPERATE,), created_at=now())
