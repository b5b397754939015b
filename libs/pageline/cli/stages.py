"""`stages`, and the commands that change what it shows: `pause`, `resume` and `drain`."""

import time
from itertools import takewhile

import click

from pageline.api.operations import Overview, StageStatus
from pageline.cli.display import json_option, print_json, print_table
from pageline.cli.filters import with_options
from pageline.client import Operator
from pageline.jobs.model import Stage
from pageline.merchants.model import Mode

_LOOK_SECONDS = 1

_target_options = with_options(
    click.argument(
        "stage",
        metavar="[STAGE]",
        required=False,
        type=click.Choice([stage.value for stage in Stage]),
    ),
    click.option("--partition", type=click.IntRange(0), help="The merchants on this partition."),
    json_option,
)


@click.command()
@json_option
def stages(as_json: bool) -> None:
    """Show each stage and partition: its mode, its tasks and any alert."""
    with Operator() as operator:
        _show(operator.overview(), as_json)


@click.command()
@_target_options
def pause(stage: str | None, partition: int | None, as_json: bool) -> None:
    """Start no more tasks in a stage, or for a partition. Deadlines stand still meanwhile."""
    with Operator() as operator:
        _show(operator.set_mode(_target(stage, partition), Mode.PAUSED), as_json)


@click.command()
@_target_options
def resume(stage: str | None, partition: int | None, as_json: bool) -> None:
    """End a pause or a drain."""
    with Operator() as operator:
        _show(operator.set_mode(_target(stage, partition), Mode.RUNNING), as_json)


@click.command()
@_target_options
@click.option("--timeout", type=click.FloatRange(0), default=600, show_default=True)
def drain(stage: str | None, partition: int | None, as_json: bool, timeout: float) -> None:
    """Release no more pages, and wait until a stage or partition has no task left.

    It stays empty until `resume`. The backlog waits in the ledger.
    """
    target, deadline, empty_looks = _target(stage, partition), time.monotonic() + timeout, 0
    with Operator() as operator:
        _refuse_if_paused(operator.overview(), target)
        overview = operator.set_mode(target, Mode.DRAINING)
        # Twice, because the ledger learns of the drain a moment after we do.
        while empty_looks < 2:
            time.sleep(_LOOK_SECONDS)
            overview = operator.overview()
            left = _tasks_left(overview, target)
            empty_looks = 0 if left else empty_looks + 1
            if left and time.monotonic() > deadline:
                _show(overview, as_json)
                raise click.ClickException(f"{left} tasks are left. It is still draining.")
    _show(overview, as_json)


def _target(stage: str | None, partition: int | None) -> Stage | int:
    if stage is None and partition is not None:
        return partition
    if stage is not None and partition is None:
        return Stage(stage)
    raise click.UsageError("Name either a stage or a --partition.")


def _refuse_if_paused(overview: Overview, target: Stage | int) -> None:
    """Draining would end the target's own pause, and would wait for ever behind another."""
    held = [
        str(one.stage)
        for one in _stages_up_to(overview, target)
        if one.mode is Mode.PAUSED and one.stage is not Stage.INTAKE
    ]
    held += (
        f"--partition {target}"
        for one in overview.partitions
        if one.partition == target and one.mode is Mode.PAUSED
    )
    if held:
        raise click.ClickException(
            f"Paused work cannot drain. Leave it paused, or first run: pageline resume {held[0]}"
        )


def _stages_up_to(overview: Overview, target: Stage | int) -> list[StageStatus]:
    earlier = list(takewhile(lambda one: one.stage is not target, overview.stages))
    return overview.stages[: len(earlier) + 1]


def _tasks_left(overview: Overview, target: Stage | int) -> int:
    if isinstance(target, int):
        return overview.partitions[target].tasks
    return sum(one.tasks for one in _stages_up_to(overview, target))


def _show(overview: Overview, as_json: bool) -> None:
    if as_json:
        print_json(overview)
        return
    rows = [(one.stage, one.mode, one.tasks, one.alert) for one in overview.stages]
    print_table(("STAGE", "MODE", "TASKS", "ALERT"), rows)
    click.echo()
    print_table(
        ("PARTITION", "MODE", "TASKS", "JOBS", "PAGES", "OLDEST S", "BUSIEST MERCHANT"),
        [tuple(vars(one).values()) for one in overview.partitions],
    )
    for one in overview.stages:
        if one.mode is Mode.DRAINING:
            click.echo(f"\nNo pages are released for anyone until: pageline resume {one.stage}")
