from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from pathlib import Path
from threading import Event
from typing import Any

import click
import msgspec

from pageline.cli.outputs import check_outputs, output_path, progress_bar, tell_busy, write_status
from pageline.client import ApiError, Client
from pageline.errors import Reason
from pageline.jobs.model import Lane, State

_UPLOADS_AT_ONCE = 4
_WAITS_AT_ONCE = 8

Status = dict[str, Any]


@click.command()
@click.argument(
    "files", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
@click.option(
    "--lane", type=click.Choice([lane.value for lane in Lane]), default=Lane.INTERACTIVE.value
)
@click.option("--wait", is_flag=True, help="Wait until every job has ended.")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write each file's text, words, searchable PDF and status here. Implies --wait.",
)
def submit(files: tuple[Path, ...], lane: str, wait: bool, out: Path | None) -> None:
    """Send FILES through the pipeline, and print each one's job id and state.

    Exits 1 if a file is refused or, when waiting, unless all end ready.
    """
    files = tuple(dict.fromkeys(files))
    if out:
        check_outputs(files, out)
        try:
            out.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise click.UsageError(f"Cannot make the folder {out}: {error.strerror}.") from None
    all_well = True
    with (
        Client(on_busy=lambda _: tell_busy()) as client,
        Run(client, lane, wait or bool(out), out) as run,
        progress_bar() as bar,
    ):
        sent = bar.add_task("Sent", total=len(files))
        ended = bar.add_task("Ended", total=len(files), visible=run.waits)
        outcomes = {run.start(file, lambda: bar.advance(sent)): file for file in files}
        for outcome in as_completed(outcomes):
            status = outcome.result()
            bar.advance(ended)
            all_well &= status["state"] == State.READY or not State(status["state"]).ended
            cause = ": ".join(filter(None, (status["reason"], status.get("detail"))))
            name = click.format_filename(outcomes[outcome])
            line = f"{status['job_id'] or '-':32}  {status['state']:10}  {name}  {cause}"
            print(line.rstrip(), flush=True)
    if not all_well:
        raise SystemExit(1)


class Run:
    """Uploads run ahead of the waits, so that the pipeline always has work."""

    def __init__(self, client: Client, lane: str, waits: bool, out: Path | None) -> None:
        self.waits = waits
        self._client = client
        self._lane = lane
        self._out = out
        self._uploads = ThreadPoolExecutor(_UPLOADS_AT_ONCE)
        self._waits = ThreadPoolExecutor(_WAITS_AT_ONCE)
        self._over = Event()

    def __enter__(self) -> "Run":
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()
        for threads in (self._uploads, self._waits):
            threads.shutdown(wait=False, cancel_futures=True)

    def start(self, file: Path, sent: Callable[[], None]) -> Future[Status]:
        upload = self._uploads.submit(self._upload, file)
        upload.add_done_callback(lambda _: sent())
        return self._waits.submit(self._finish, file, upload) if self.waits else upload

    def _upload(self, file: Path) -> Status:
        try:
            status: Status = msgspec.to_builtins(self._client.submit(file, lane=self._lane))
        except ApiError as error:
            if not error.refusal:
                raise
            return _refused(error.refusal, str(error))
        except OSError as error:
            detail = error.strerror or "it is not a regular file"
            return _refused(Reason.OBJECT_UNREADABLE, detail)
        return status

    def _finish(self, file: Path, upload: Future[Status]) -> Status:
        status = upload.result()
        while status["job_id"] and not self._over.is_set():
            # Short waits, so that an interrupt is not kept waiting.
            job = self._client.status(status["job_id"], wait=2)
            status |= msgspec.to_builtins(job)
            if job.state.ended:
                status["detail"] = job.failure.detail if job.failure else None
                for artifact in job.artifacts if self._out else ():
                    assert self._out
                    self._client.download(artifact, output_path(self._out, file, artifact.name))
                break
        if self._out and not self._over.is_set():
            write_status(self._out, file, status)
        return status


def _refused(reason: str, detail: str) -> Status:
    return {"job_id": None, "state": State.REJECTED, "reason": reason, "detail": detail}
