from typing import Any

import click

from pageline.api.operations import JobFilter
from pageline.cli.decisions import run_decisions
from pageline.cli.display import json_option, print_json, print_table, say_if_cut
from pageline.cli.filters import FAILURE_FILTERS, filter_options, limit_option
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
        return
    with Operator() as operator:
        found = list(operator.jobs(JobFilter("review", **filters), limit or None))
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
            jobs = map(operator.job, dict.fromkeys(job_ids))
            if any(one.skipped for one in run_decisions(operator, action, jobs, as_json=as_json)):
                raise SystemExit(1)


for _action in _HELP:
    _add_command(_action)
