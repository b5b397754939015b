import click

from pageline.api.jobs import JobStatus
from pageline.cli.display import json_option, print_fields, print_json
from pageline.client import Client


@click.command()
@click.argument("job_id")
@click.option("--wait", is_flag=True, help="Wait until the job has ended.")
@json_option
def status(job_id: str, wait: bool, as_json: bool) -> None:
    """Show a job's state, timestamps and results."""
    with Client() as client:
        job = client.wait(job_id) if wait else client.status(job_id)
    if as_json:
        print_json(job)
    else:
        print_status(job)


def print_status(job: JobStatus) -> None:
    failure = job.failure
    print_fields(
        {
            "job": job.job_id,
            "merchant": job.merchant,
            "state": job.state,
            "reason": job.reason,
            "fault": failure
            and f"{failure.reason} in {failure.stage} ({failure.failure_class}), "
            f"attempt {failure.attempts}",
            "detail": failure and (failure.detail or None),
            "next run": failure and failure.next_run_at,
            "lane": job.lane,
            "pages": job.page_count and f"{job.pages_done} of {job.page_count}",
            "recipe": job.recipe_version,
            "accepted": job.accepted_at,
            "started": job.started_at,
            "ocr finished": job.ocr_finished_at,
            "published": job.published_at,
            "revision": job.revision,
            **{artifact.name: artifact.path for artifact in job.artifacts},
        }
    )
