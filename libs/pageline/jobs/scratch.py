"""What a process says about its temporary files."""

from datetime import datetime

from msgspec import Struct


class ScratchReport(Struct, frozen=True):
    holder: str
    """Names a working folder. A process that takes the folder over speaks for it."""
    service: str
    at: datetime
    since: datetime | None = None
    """No file in the folder is older. None when it has no file, and none can be made unreported."""
