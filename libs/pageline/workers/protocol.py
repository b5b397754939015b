"""What a pool and its children say to each other: pickles, each after its length."""

import pickle
import struct
from collections.abc import Callable
from typing import Any

Call = Callable[[], object]
"""A function and its arguments, such as a `functools.partial`. It must pickle."""

Outcome = tuple[Any, Exception | None, int]
"""What a call returned, or else the error to raise in its place, and the child's peak memory."""

LENGTH = struct.Struct("!Q")
RECEIVED = b"\x06"
"""Sent before a call runs. A child that dies without sending it was not killed by that call."""


def frame(message: Call | Outcome) -> bytes:
    body = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return LENGTH.pack(len(body)) + body
