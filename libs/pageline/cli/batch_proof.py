"""Fetch a batch's proof into a folder, and check such a folder."""

import hashlib
import time
from functools import partial
from pathlib import Path

import click
import msgspec

from pageline.api.jobs import ArtifactLink
from pageline.audit.export import read_lines, write_lines
from pageline.batches.model import Batch, MemberOutcome, Proof
from pageline.batches.proof import BadProofError, archive_name, check_proof
from pageline.cli.evidence import (
    EXISTING_FILE,
    connect,
    file_faults_explained,
    load_key,
    whole_file,
)
from pageline.cli.outputs import progress_bar
from pageline.cli.threads import in_threads
from pageline.client import ApiError, Client
from pageline.client.evidence import Evidence
from pageline.jobs.model import REPORT

PROOF, AUDIT, ARCHIVES = "proof.json", "audit.jsonl", "archives"
_GONE = 410


@click.command()
@click.argument("batch_id")
@click.option("--out", required=True, type=click.Path(file_okay=False, path_type=Path))
@click.option("--no-archives", is_flag=True, help="Leave out the PDFs.")
def proof(batch_id: str, out: Path, no_archives: bool) -> None:
    """Write a closed batch's proof, its merchant's audit export and its archives to a folder.

    Run it again to resume. Exits 1 if the batch is open, or an archive has been deleted since.
    """
    with connect(prefer_operator=False) as service, file_faults_explained():
        if not no_archives and not isinstance(service, Client):
            raise click.UsageError("Only PAGELINE_TOKEN can read archives. Add --no-archives.")
        if why := "; ".join(service.batch(batch_id).waiting_for):
            raise click.ClickException(f"The batch is still open: {why}.")
        document = service.proof(batch_id)
        found = msgspec.json.decode(document, type=Proof)
        if (out / PROOF).exists() and batch_id.encode() not in (out / PROOF).read_bytes():
            raise click.UsageError(f"{out} holds another batch's proof. Choose another folder.")
        out.mkdir(mode=0o700, parents=True, exist_ok=True)
        with whole_file(out / PROOF) as file:
            file.write(document.decode())
        _export_audit(service, found.batch, out / AUDIT)
        click.echo(f"Wrote {out / PROOF} and {out / AUDIT}.")
        if isinstance(service, Client) and not no_archives:
            _download_archives(service, found, out / ARCHIVES)


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--key",
    "key_file",
    required=True,
    type=EXISTING_FILE,
    help="The public key from `pageline audit key`, kept outside FOLDER.",
)
@click.option("--no-archives", is_flag=True, help="Check all but the PDFs.")
def verify(folder: Path, key_file: Path, no_archives: bool) -> None:
    """Check a FOLDER that `batch proof` wrote. Needs no server. Exits 1 if a check fails."""
    if any(
        place.resolve().is_relative_to(folder.resolve()) for place in (key_file, key_file.parent)
    ):
        raise click.UsageError(
            "The key is inside the folder, and whoever changed the proof could have changed it. "
            "Use a copy that you got from `pageline audit key` and kept elsewhere."
        )
    checksums = None if no_archives else partial(_checksum, folder / ARCHIVES)
    with file_faults_explained(), (folder / AUDIT).open("rb") as audit:
        key, document = load_key(key_file.read_bytes()), (folder / PROOF).read_bytes()
        try:
            for passed in check_proof(document, read_lines(audit), key, checksums):
                click.echo(passed)
        except BadProofError as error:
            raise click.ClickException(f"The proof FAILS. {error}") from None
        members = msgspec.json.decode(document, type=Proof).outcomes
        proven = {archive_name(one) for one in members if one.archive_sha256}
        others = [file for file in folder.glob(f"{ARCHIVES}/*") if file.name not in proven]
    if no_archives:
        click.echo("Archives: NOT checked.")
    elif others:
        click.echo(f"NOT checked: {len(others)} other files, such as {others[0].name!r}.")
    click.echo("The proof holds.")


def _export_audit(service: Evidence, batch: Batch, target: Path) -> None:
    # A transaction becomes visible on one topic a moment before another.
    for _ in range(5):
        with whole_file(target) as file:
            for line in service.audit(merchant=batch.merchant):
                write_lines([line], file)
        if line["head"] >= batch.audit_sequence:
            return
        time.sleep(1)
    raise click.ClickException("The audit trail does not reach the batch's closing.")


def _download_archives(client: Client, found: Proof, folder: Path) -> None:
    members = [one for one in found.outcomes if one.archive_sha256]
    folder.mkdir(mode=0o700, exist_ok=True)
    with progress_bar() as bar:
        fetched = in_threads(partial(_download, client, folder), members)
        kept = list(bar.track(fetched, len(members), description="Archives"))
    click.echo(f"{folder} has {sum(kept)} archives.")
    if gone := [one.row for one, is_kept in zip(members, kept, strict=True) if not is_kept]:
        raise click.ClickException(
            f"{len(gone)} archives have been deleted since the batch closed, from row {gone[0]} "
            "on. `batch verify --no-archives` checks the rest of the proof."
        )


def _download(client: Client, folder: Path, member: MemberOutcome) -> bool:
    assert member.archive_sha256
    if _checksum(folder, member) != member.archive_sha256:
        path = f"/v1/jobs/{member.job_id}/revisions/{member.revision}/{REPORT}"
        link = ArtifactLink(REPORT, "application/pdf", member.archive_sha256, 0, path)
        try:
            client.download(link, folder / archive_name(member))
        except ApiError as error:
            if error.status != _GONE:
                raise
            return False
    return True


def _checksum(folder: Path, member: MemberOutcome) -> str | None:
    if not (file := folder / archive_name(member)).is_file():
        return None
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()
