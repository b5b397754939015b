from typing import Any

import click

from pageline.api.operations import JobFilter
from pageline.cli.decisions import named_jobs, run_decisions
from pageline.cli.display import json_option, print_json, print_table, say_if_cut
from pageline.cli.filters import FAILURE_FILTERS, filter_options, find_jobs, limit_option
from pageline.client import Operator
from pageline.jobs.model import Action

_HELP = {
    Action.APPROVE: "Publish the pages as they were read.",
    Action.RETRY: "Run the jobs again, with their merchants' present settings.",
    Action.DISMISS: "Leave the jobs failed, and take them off the lists.",
}


@click.group(invoke_without_command=True)
@filter_options(*FAILURE_FILTERS)
@limit_option
@json_option
@click.pass_context
def review(context: click.Context, /, limit: int, as_json: bool, **filters: Any) -> None:
    """List the jobs that wait for a person, or decide about them."""
    if context.invoked_subcommand:
        if as_json or any(value is not None for value in filters.values()):
            raise click.UsageError("A decision takes job ids and then --json, and no filters.")
        return
    with Operator() as operator:
        found = find_jobs(operator, JobFilter("review", **filters), limit)
    if as_json:
        print_json(found)
    else:
        print_table(
            ("JOB", "MERCHANT", "SINCE", "REASON", "DETAIL"),
            [
                (job.job_id, job.merchant, failure.at, failure.reason, failure.detail)
                for job in found
                if (failure := job.failure)
            ],
        )
    say_if_cut(found, limit)


def _add_command(action: Action) -> None:
    @review.command(action.value, help=_HELP[action])
    @click.argument("job_ids", nargs=-1, required=True)
    @json_option
    def command(job_ids: tuple[str, ...], as_json: bool) -> None:
        with Operator() as operator:
            jobs = named_jobs(operator, job_ids)
            run_decisions(operator, action, jobs, named=True, as_json=as_json)


for _action in _HELP:
    _add_command(_action)
