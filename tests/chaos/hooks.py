"""Patches that let a service fail on request. They run inside the service's process."""

import errno
import os
import random
import shutil
import signal
import sys

from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaTimeoutError
from msgspec.structs import replace

from pageline.storage.s3 import S3Store
from pageline.workers.documents import DocumentWorkers


def around(owner, name):
    """Replace a method with the decorated function, which gets the original first."""
    original = getattr(owner, name)

    def install(wrapper):
        setattr(owner, name, lambda *args, **options: wrapper(original, *args, **options))

    return install


def _take(action):
    match action:
        case "exit":
            os.kill(os.getpid(), signal.SIGKILL)
        case "stall":
            signal.raise_signal(signal.SIGSTOP)
        case "timeout":
            raise KafkaTimeoutError


def lay_trap_points(traps, service, replica):
    def action_at(point):
        return traps.spring(replica, f"{service} {point}")

    @around(S3Store, "create")
    async def create(original, store, key, *args, **options):
        _take(action_at(f"create {key}"))
        created = await original(store, key, *args, **options)
        _take(action_at(f"created {key}"))
        return created

    @around(AIOKafkaProducer, "send")
    async def send(original, producer, topic, *args, **options):
        _take(action_at(f"send {topic}"))
        acknowledged = await original(producer, topic, *args, **options)
        if action := action_at(f"sent {topic}"):
            try:
                await acknowledged
            finally:
                _take(action)
        return acknowledged

    @around(AIOKafkaProducer, "commit_transaction")
    async def commit(original, producer):
        await original(producer)
        _take(action_at("committed"))


def count_and_vary_ocr(traps, replica):
    """No two readings of a page are the same bytes, as on processors of different kinds."""

    @around(DocumentWorkers, "recognize_page")
    async def recognize(original, *args, **options):
        traps.note("ocr", replica)
        page = await original(*args, **options)
        lines = tuple(tuple(map(_varied, line)) for line in page.lines)
        return replace(page, lines=lines)


def _varied(word):
    quad = tuple(value + random.uniform(0, 0.5) for value in word.quad)
    return replace(word, quad=quad, confidence=word.confidence * random.uniform(0.99, 1))


def let_the_volume_fill(traps, volume):
    """Mounting a small volume needs root, so this gives the answers that a full one gives."""

    @around(shutil, "disk_usage")
    def disk_usage(original, path):
        usage = original(path)
        return usage._replace(free=0) if traps.full_volume.exists() else usage

    def refuse_writes(event, args):
        writes = event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR)
        if writes and str(args[0]).startswith(volume) and traps.full_volume.exists():
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    sys.addaudithook(refuse_writes)
