import signal
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime

import click

from pageline.api.operations import ReplayProgress, ReplayRequest
from pageline.cli.display import confirm, json_option, print_json, print_table
from pageline.cli.filters import check_merchant, check_order, parse_time, rate_option
from pageline.cli.outputs import progress_bar
from pageline.client import ApiError, Operator


def _bound(text: str) -> int | datetime | None:
    if text in ("earliest", "latest"):
        return None
    return int(text) if text.isdecimal() else parse_time(text)


@click.command()
@click.option("--topic", default="intake", show_default=True, help="The prefix is optional.")
@click.option("--partition", type=click.IntRange(0), help="By default, all of them.")
@click.option("--merchant", help="Only this merchant's records.")
@click.option("--from", "start", required=True, metavar="earliest|OFFSET|TIME")
@click.option("--to", "end", default="latest", metavar="OFFSET|TIME", help="Not included.")
@rate_option(1000, "Records")
@click.option("--dry-run", is_flag=True, help="Say what would be redone and what skipped.")
@click.option("--yes", is_flag=True, help="Do not show the dry run and ask first.")
@json_option
def replay(
    topic: str,
    partition: int | None,
    merchant: str | None,
    start: str,
    end: str,
    rate: float,
    dry_run: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """Send a range of an input or work topic through again, while the services run.

    Finished work is not repeated. It is safe to interrupt.
    """
    if start == "latest" or end == "earliest":
        raise click.UsageError("That range is empty.")
    request = ReplayRequest(topic, _bound(start), _bound(end), partition, merchant, rate, dry_run)
    check_order(request.start, request.end)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Operator() as operator:
        check_merchant(operator, merchant)
        if not dry_run and not yes:
            if not as_json:
                _print_result(_follow(operator, replace(request, dry_run=True)), dry_run=True)
            confirm("Replay?")
        result = _follow(operator, request)
    if as_json:
        redone, skipped = _totals(result)
        print_json({"dry_run": dry_run, "redone": redone, "skipped": skipped, "partitions": result})
    else:
        _print_result(result, dry_run)
    if all(one.start == one.end for one in result):
        click.echo("That range is empty. A plain number is an offset; times are UTC.", err=True)


def _follow(operator: Operator, request: ReplayRequest) -> list[ReplayProgress]:
    latest: dict[int, ReplayProgress] = {}
    try:
        with progress_bar() as bar:
            task = bar.add_task("Dry run" if request.dry_run else "Replay")
            for progress in operator.replay(request):
                latest[progress.partition] = progress
                bar.update(
                    task,
                    total=sum(one.end - one.start for one in latest.values()),
                    completed=sum(one.next - one.start for one in latest.values()),
                )
    except (KeyboardInterrupt, ApiError):
        if latest and not request.dry_run:
            _say_how_to_go_on(latest.values(), request)
        raise
    return list(latest.values())


def _say_how_to_go_on(partitions: Iterable[ReplayProgress], request: ReplayRequest) -> None:
    click.echo("\nStopped, and nothing is left half done. To go on:", err=True)
    same = f" --merchant {request.merchant}" if request.merchant else ""
    same += f" --rate {request.rate:g}"
    for one in partitions:
        if one.next < one.end:
            place = f"--topic {one.topic} --partition {one.partition}{same}"
            click.echo(
                f"  pageline replay {place} --from {one.next} --to {one.end} --yes", err=True
            )


def _totals(result: list[ReplayProgress]) -> tuple[int, int]:
    return sum(one.redone for one in result), sum(sum(one.skipped.values()) for one in result)


def _print_result(result: list[ReplayProgress], dry_run: bool) -> None:
    print_table(
        ("PARTITION", "FROM", "TO", "REDO", "SKIP"),
        [
            (
                one.partition,
                one.start,
                one.end,
                one.redone,
                ", ".join(f"{count} {why}" for why, count in one.skipped.items()) or 0,
            )
            for one in result
        ],
    )
    wording = "Would redo {} and skip {}." if dry_run else "Redone: {}. Skipped: {}."
    click.echo(wording.format(*_totals(result)))
