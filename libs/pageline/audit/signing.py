"""Hashes and Ed25519 signatures over JSON, in a form that any language can reproduce."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat


def canonical(value: object, *without: str) -> bytes:
    """Compact JSON with sorted keys. Nulls at the top are left out, so fields can be added."""
    plain = msgspec.to_builtins(value)
    if isinstance(plain, dict):
        plain = {
            name: one for name, one in plain.items() if one is not None and name not in without
        }
    return msgspec.json.encode(plain, order="sorted")


def digest(value: object, *without: str) -> str:
    return hashlib.sha256(canonical(value, *without)).hexdigest()


def sign(key: Ed25519PrivateKey, statement: object) -> str:
    return key.sign(canonical(statement, "signature")).hex()


def is_signed(key: Ed25519PublicKey, statement: Mapping[str, Any]) -> bool:
    with suppress(InvalidSignature, ValueError):
        signature = bytes.fromhex(str(statement.get("signature")))
        key.verify(signature, canonical(statement, "signature"))
        return signature.hex() == str(statement["signature"])
    return False


def public_pem(key: Ed25519PrivateKey) -> bytes:
    return key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
