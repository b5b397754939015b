"""JSON logs of ids and codes. An exception's message may quote a document, so it is left out."""

import json
import logging
import traceback
from datetime import UTC, datetime
from pathlib import Path

from opentelemetry.trace import get_current_span

_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "color_message"}


def describe(error: BaseException) -> str:
    """The error's type, and the last calls before it."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    frames = reversed(traceback.extract_tb(error.__traceback__)[-6:])
    calls = " < ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames)
    return f"{type(error).__name__} at {calls}"


class JsonFormatter(logging.Formatter):
    def __init__(self, service: str) -> None:
        super().__init__()
        self._service = service

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "at": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "service": self._service,
            # A library's arguments may hold anything, so only its fixed wording is kept.
            "action": str(record.msg).partition("\n")[0],
            **{name: value for name, value in vars(record).items() if name not in _STANDARD_FIELDS},
        }
        if (span := get_current_span().get_span_context()).trace_flags.sampled:
            line["trace_id"] = f"{span.trace_id:032x}"
        if record.exc_info and record.exc_info[1]:
            line["error"] = describe(record.exc_info[1])
        return json.dumps(line, default=str)


def log_as_json(service: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter(service))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("pageline").setLevel(logging.INFO)
    # These log every reconnection. An outage is reported once, by the code that waits for it.
    for name in ("aiokafka", "asyncio"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
