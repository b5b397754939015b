"""Loopback ports that are picked free and then kept from one start to the next."""

import logging
import random
import socket
from pathlib import Path

from pageline.storage.private_files import write_private

log = logging.getLogger(__name__)

LOOPBACK = "127.0.0.1"

# Below the ranges that systems use for outgoing connections, one of which could otherwise take
# the port while its server restarts.
_QUIET_PORTS = range(20000, 32768)

_claims: dict[Path, socket.socket] = {}


def is_free(port: int) -> bool:
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError:
        return False
    return True


def claim(port: int, owner: Path) -> bool:
    """Keep every other picker off `port` until this process ends or `owner` claims again.

    A port looks free until its server has started. The claim is the UDP port of the same number,
    which one socket on the machine can hold, and which is not in the server's way.
    """
    if earlier := _claims.pop(owner, None):
        earlier.close()
    holder = socket.socket(type=socket.SOCK_DGRAM)
    try:
        holder.bind((LOOPBACK, port))
    except OSError:
        holder.close()
        return False
    _claims[owner] = holder
    return True


def kept_port(file: Path, *, first_choice: int | None = None) -> int:
    """Return the port that `file` remembers if it is free. Otherwise pick one and remember it."""
    remembered = int(file.read_text() or 0) if file.exists() else 0
    candidates = [remembered, first_choice, *random.SystemRandom().sample(_QUIET_PORTS, 200)]
    port = next(port for port in candidates if port and claim(port, file) and is_free(port))
    if port != remembered:
        write_private(file, str(port))
        if remembered:
            log.warning("Port %d is taken. %s now names %d.", remembered, file, port)
    return port
