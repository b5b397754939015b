"""What the batch and audit commands share: whose token asks, the key, and files written whole."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import click
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import load_pem_public_key

from pageline.client import Client, Operator

EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def connect(*, prefer_operator: bool) -> Client | Operator:
    """Either token will do. If both are set, the preferred one is used."""
    kinds = (Operator, Client) if prefer_operator else (Client, Operator)
    return next((kind for kind in kinds if os.environ.get(kind.token_variable)), Client)()


def load_key(pem: bytes) -> Ed25519PublicKey:
    try:
        key = load_pem_public_key(pem)
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PublicKey):
        raise click.UsageError("The key is not an Ed25519 public key as `audit key` prints it.")
    return key


@contextmanager
def file_faults_explained() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise click.ClickException(f"{error.filename or 'A file'}: {error.strerror}.") from None


@contextmanager
def whole_file(target: Path) -> Iterator[TextIO]:
    """An export that breaks off leaves no file, and does not replace an earlier one."""
    partial = target.with_name(f".{os.getpid()}.part")
    try:
        with partial.open("w", encoding="utf-8", newline="") as file:
            yield file
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
