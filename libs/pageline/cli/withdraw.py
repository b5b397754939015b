import click

from pageline.cli.display import json_option, print_json, print_table
from pageline.client import ApiError, Client, Operator


@click.command()
@click.argument("job_ids", nargs=-1, required=True)
@click.option("--operator", is_flag=True, help="Any merchant's, with PAGELINE_OPERATOR_TOKEN.")
@json_option
def withdraw(job_ids: tuple[str, ...], operator: bool, as_json: bool) -> None:
    """Stop jobs at any stage, and delete all their bytes. This cannot be undone.

    Exits 1 unless all are withdrawn.
    """
    results = []
    with Operator() if operator else Client() as client:
        for job_id in job_ids:
            try:
                state = client.withdraw(job_id).state
                problem = None if state.deleted else "It is recorded, and waits for the ledger."
                results.append({"job_id": job_id, "state": state, "problem": problem})
            except ApiError as error:
                if error.status not in (404, 409):
                    raise
                results.append({"job_id": job_id, "state": None, "problem": str(error)})
    if as_json:
        print_json(results)
    else:
        print_table(("JOB", "STATE", "PROBLEM"), [tuple(one.values()) for one in results])
    if any(one["problem"] for one in results):
        raise SystemExit(1)
