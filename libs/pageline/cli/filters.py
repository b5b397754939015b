"""The options that choose jobs, shared by the operators' commands."""

import math
import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

import click

from pageline.api.jobs import JobStatus
from pageline.api.operations import JobFilter
from pageline.client import Operator
from pageline.errors import Reason
from pageline.jobs.model import Lane, Stage, State

Command = Callable[..., None]

_AGO = re.compile(r"(\d{1,6})([smhd])")
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}


def parse_time(text: str) -> datetime:
    """An ISO time, in UTC unless it says otherwise, or an age such as 15m."""
    try:
        if ago := _AGO.fullmatch(text):
            return datetime.now(UTC) - timedelta(**{_UNITS[ago[2]]: int(ago[1])})
        moment = datetime.fromisoformat(text)
    except (ValueError, OverflowError):
        raise click.BadParameter(
            f"{text!r} is not a time. Write 2030-01-31T14:00, in UTC, or an age: 90s, 15m, 2h, 7d."
        ) from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def check_order(start: object, end: object) -> None:
    """An age counts backwards, so the two are easily swapped."""
    if isinstance(start, datetime) and isinstance(end, datetime) and start > end:
        raise click.UsageError("That range ends before it starts. Give the earlier time first.")


def check_merchant(operator: Operator, name: str | None) -> None:
    """A mistyped name must not pass for a merchant with nothing wrong."""
    if name is not None and all(one.name != name for one in operator.merchants()):
        raise click.UsageError(f"There is no merchant {name!r}. See `pageline merchant list`.")


def find_jobs(operator: Operator, wanted: JobFilter, limit: int = 0) -> list[JobStatus]:
    check_order(wanted.since, wanted.until)
    check_merchant(operator, wanted.merchant)
    return list(operator.jobs(wanted, limit or None))


def rate_option(default: float, unit: str) -> Callable[[Command], Command]:
    def finite(_context: click.Context, _option: click.Parameter, rate: float) -> float:
        if not math.isfinite(rate):
            raise click.BadParameter(f"{rate} is not a rate.")
        return rate

    return click.option(
        "--rate",
        type=click.FloatRange(0.1),
        callback=finite,
        default=default,
        show_default=True,
        help=f"{unit} a second.",
    )


def _one_of(values: Any) -> dict[str, Any]:
    return {"type": click.Choice([value.value for value in values])}


_FILTERS: dict[str, dict[str, Any]] = {
    "merchant": {"metavar": "NAME"},
    "state": _one_of(State),
    "lane": _one_of(Lane),
    "stage": _one_of(Stage),
    "reason": _one_of(Reason) | {"metavar": "CODE"},
    "since": {"type": parse_time, "metavar": "TIME", "help": "ISO, in UTC, or an age such as 2h."},
    "until": {"type": parse_time, "metavar": "TIME"},
}
FAILURE_FILTERS = ("reason", "merchant", "stage", "since", "until")

limit_option = click.option(
    "--limit", type=click.IntRange(0, 10**9), default=50, show_default=True, help="0 shows all."
)


def with_options(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def filter_options(*names: str) -> Callable[[Command], Command]:
    return with_options(*(click.option(f"--{name}", **_FILTERS[name]) for name in names))
