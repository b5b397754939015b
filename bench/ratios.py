"""What the benchmarks report."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

import click

from pageline.cli.display import print_table


@dataclass(frozen=True)
class Ratio:
    name: str
    rounds: Sequence[float]
    basis: str
    at_least: float = 0
    at_most: float = math.inf

    @property
    def met(self) -> bool:
        return self.at_least <= median(self.rounds) <= self.at_most

    def row(self) -> Sequence[str | None]:
        spread = f"{min(self.rounds):.2f} to {max(self.rounds):.2f}" if self.rounds[1:] else None
        target = f">= {self.at_least:g}" if self.at_least else f"<= {self.at_most:g}"
        verdict = target, "met" if self.met else "MISSED"
        judged = verdict if self.at_least or self.at_most < math.inf else (None, None)
        return self.name, f"{median(self.rounds):.3f}", spread, *judged, self.basis


def print_ratios(ratios: Sequence[Ratio]) -> None:
    print_table(("RATIO", "MEDIAN", "SPREAD", "TARGET", "", "FROM"), (one.row() for one in ratios))


def percentile(times: Sequence[float], share: float) -> float:
    return sorted(times)[math.ceil(share * len(times)) - 1]


def say(step: str) -> None:
    click.echo(f"{step}...", err=True)
