"""Many small requests, a few at a time."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

_AT_ONCE = 8

T = TypeVar("T")
R = TypeVar("R")


def in_threads(call: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """Results in order. After an error or an interrupt, no further call begins."""
    threads = ThreadPoolExecutor(_AT_ONCE)
    try:
        yield from threads.map(call, items)
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
