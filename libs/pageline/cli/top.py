"""`pageline top`: the queue and the monitor's figures, live."""

import time
from contextlib import suppress
from dataclasses import dataclass

import click
from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from pageline.api.figures import Figures
from pageline.api.operations import Overview
from pageline.cli.display import print_json
from pageline.cli.top_screen import duration, monitor_parts, queue_parts
from pageline.client import Operator
from pageline.errors import ApiError

_LOOK_SECONDS = 2
_OLD_SECONDS = 10
_NOT_ALLOWED = (401, 403)


@dataclass
class Watch:
    """The latest answers. They stay on the screen, marked as old, while the API is away."""

    operator: Operator
    overview: Overview | None = None
    figures: Figures | None = None
    answered_at: float = 0
    fault: str = ""

    def look(self) -> None:
        self.overview = self.operator.overview()
        self.answered_at, self.fault = time.monotonic(), ""
        try:
            self.figures = self.operator.figures(minutes=0)
        except ApiError:  # They need the broker, and the queue's age matters most without it.
            self.figures = None

    def look_for_ever(self) -> None:
        while True:
            try:
                self.look()
            except ApiError as error:
                if error.status in _NOT_ALLOWED:
                    raise
                self.fault = str(error)
            time.sleep(_LOOK_SECONDS)

    def __rich__(self) -> Group:
        if self.overview is None:
            return Group(Text(self.fault or "Waiting for an answer."))
        parts = [*queue_parts(self.overview), *monitor_parts(self.figures, self.overview)]
        # By the clock too, since a call to an API that hangs does not fail for minutes.
        age = time.monotonic() - self.answered_at
        if self.fault or age > _OLD_SECONDS:
            parts.insert(0, Text(f"This is {duration(age)} old. {self.fault}\n", "bold red"))
        return Group(*parts)


@click.command()
@click.option("--once", is_flag=True, help="Print one screen and exit.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON once and exit.")
def top(once: bool, as_json: bool) -> None:
    """Watch the oldest jobs, the stages and the rates, until Ctrl-C."""
    console = Console()
    with Operator(patience=0) as operator:
        watch = Watch(operator)
        if console.is_interactive and not (once or as_json):
            live = Live(watch, console=console, screen=True, refresh_per_second=1)
            with suppress(KeyboardInterrupt), live:
                watch.look_for_ever()
            return
        watch.look()
    if as_json:
        print_json({"overview": watch.overview, "figures": watch.figures})
    else:
        console.print(watch)
