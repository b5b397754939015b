"""Where things stand in the object store. Keys hold names of merchants, ids and numbers only."""

SOURCE = "source"
ADMISSION = "admission"
WORK = "work/"


def box(merchant: str, job_id: str, upload: int) -> str:
    """The prefix of all that one upload's key encrypts. The names below are relative to it."""
    return f"jobs/{merchant}/{job_id}/u{upload}/"


def raster(epoch: int, number: int) -> str:
    return f"{WORK}e{epoch}-raster-{number}"


def page(epoch: int, number: int) -> str:
    return f"{WORK}e{epoch}-page-{number}"


def work_epoch_and_kind(key: str) -> tuple[int, str]:
    epoch, kind, _ = key.rpartition("/")[2].split("-")
    return int(epoch[1:]), kind


def artifact(epoch: int, name: str) -> str:
    return f"e{epoch}-{name}"


def ended(epoch: int) -> str:
    """Once this exists, the epoch's tasks do nothing."""
    return f"e{epoch}-ended"


def claim(merchant: str, claim_id: str) -> str:
    """The first answer to an idempotency key or an intake event. It holds no content."""
    return f"claims/{merchant}/{claim_id}"
