from typing import Any

import click
import msgspec

from pageline.api.jobs import JobStatus
from pageline.api.operations import DeadLetterEntry, JobFilter
from pageline.cli.decisions import bulk_options, choose, run_decisions
from pageline.cli.display import json_option, print_json, print_table, say_if_cut
from pageline.cli.filters import (
    FAILURE_FILTERS,
    check_merchant,
    check_order,
    filter_options,
    limit_option,
)
from pageline.client import Operator
from pageline.jobs.model import Action, Stage

_MOST_REFUSED_EVENTS = 500


@click.group()
def dlq() -> None:
    """List and redrive dead letters, with PAGELINE_OPERATOR_TOKEN."""


@dlq.command("list")
@filter_options(*FAILURE_FILTERS)
@limit_option
@json_option
def list_letters(limit: int, as_json: bool, **filters: Any) -> None:
    """List the jobs that ended badly and the events that were refused, newest first.

    A job leaves the list when it is redriven or dismissed.
    """
    wanted = JobFilter("dead-letter", **filters)
    check_order(wanted.since, wanted.until)
    with Operator() as operator:
        letters = list(map(_letter, operator.jobs(wanted, limit or None)))
        if wanted.stage in (None, Stage.INTAKE):
            letters += operator.refused_events(wanted, limit or _MOST_REFUSED_EVENTS)
        # Only now, because a refused event may name a merchant that does not exist.
        if not letters:
            check_merchant(operator, wanted.merchant)
    letters = sorted(letters, key=lambda letter: letter.at, reverse=True)[: limit or None]
    if as_json:
        print_json(letters)
    else:
        print_table(
            ("TIME", "JOB", "MERCHANT", "STAGE", "REASON", "ATTEMPTS", "CORRELATION ID"),
            [
                (x.at, x.job_id, x.merchant, x.stage, x.reason, x.attempts, x.correlation_id)
                for x in letters
            ],
        )
    say_if_cut(letters, limit)


def _letter(job: JobStatus) -> DeadLetterEntry:
    return msgspec.convert(vars(job) | vars(job.failure), DeadLetterEntry)


@dlq.command()
@click.argument("job_ids", nargs=-1)
@filter_options(*FAILURE_FILTERS)
@click.option("--force", is_flag=True, help="Include jobs that the loop guard would skip.")
@bulk_options
def redrive(job_ids: tuple[str, ...], **options: Any) -> None:
    """Run dead-lettered jobs again from their source, in the batch lane.

    Without JOB_IDS, the filters choose them.
    """
    filters = {name: options.pop(name) for name in FAILURE_FILTERS}
    with Operator() as operator:
        chosen = choose(operator, job_ids, JobFilter("dead-letter", **filters), filters)
        run_decisions(operator, Action.REDRIVE, chosen, named=bool(job_ids), **options)
