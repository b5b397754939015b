"""What `dlq redrive`, `review` and `reprocess` share: the dry run, the pace and the report."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence

import click
from msgspec import to_builtins

from pageline.api.jobs import JobStatus
from pageline.api.operations import Decision, DecisionRequest, JobEpoch, JobFilter
from pageline.cli.display import confirm, json_option, print_json, print_table
from pageline.cli.filters import find_jobs, rate_option, with_options
from pageline.cli.outputs import progress_bar
from pageline.client import ApiError, Operator
from pageline.jobs.model import Action

_LARGEST_STEP = 200

bulk_options = with_options(
    click.option("--dry-run", is_flag=True, help="Say what would be done, and do nothing."),
    click.option("--yes", is_flag=True, help="Do not ask first."),
    rate_option(20, "Jobs"),
    json_option,
)


def run_decisions(
    operator: Operator,
    action: Action,
    jobs: Iterable[JobStatus],
    *,
    named: bool,
    as_json: bool,
    dry_run: bool = False,
    yes: bool = False,
    rate: float = _LARGEST_STEP,
    force: bool = False,
    recipe: str | None = None,
) -> None:
    """Jobs that were `named` need no confirmation, and skipping one of them is an error."""
    # The whole list first, so that a job that fails again meanwhile is not picked up twice.
    targets = [JobEpoch(job.merchant, job.job_id, job.epoch) for job in jobs][::-1]
    if targets and not (dry_run or yes or named):
        confirm(f"{action.capitalize()} {len(targets)} jobs?")
    step = _LARGEST_STEP if dry_run else max(1, min(_LARGEST_STEP, int(rate / 4)))
    decisions: list[Decision] = []
    began = time.monotonic()
    with progress_bar() as bar:
        task = bar.add_task(action.capitalize(), total=len(targets))
        for first in range(0, len(targets), step):
            if not dry_run:
                time.sleep(max(0, began + first / rate - time.monotonic()))
            some = targets[first : first + step]
            decisions += operator.decide(DecisionRequest(action, some, dry_run, force, recipe))
            bar.advance(task, len(some))
    _report(action, decisions, dry_run, as_json)
    if named and any(one.skipped for one in decisions):
        raise SystemExit(1)


def _report(action: Action, decisions: Sequence[Decision], dry_run: bool, as_json: bool) -> None:
    skipped = sum(bool(one.skipped) for one in decisions)
    done = len(decisions) - skipped
    if as_json:
        counts = {"done": done, "skipped": skipped}
        print_json({"action": action, "dry_run": dry_run, **counts, "jobs": to_builtins(decisions)})
        return
    verb = f"would {action}" if dry_run else action
    rows = [
        (one.job_id, one.merchant, f"skip: {one.skipped}" if one.skipped else verb)
        for one in decisions
    ]
    print_table(("JOB", "MERCHANT", "ACTION"), rows)
    click.echo(f"{verb.capitalize()}: {done}. Skipped: {skipped}.")


def choose(
    operator: Operator, job_ids: Sequence[str], wanted: JobFilter, filters: Mapping[str, object]
) -> Iterable[JobStatus]:
    if job_ids and any(value is not None for value in filters.values()):
        raise click.UsageError("Give job ids or filters, not both.")
    return named_jobs(operator, job_ids) if job_ids else find_jobs(operator, wanted)


def named_jobs(operator: Operator, job_ids: Sequence[str]) -> Iterator[JobStatus]:
    for job_id in dict.fromkeys(job_ids):
        try:
            yield operator.job(job_id)
        except ApiError as error:
            raise click.ClickException(f"{job_id}: {error} Nothing was done.") from None
