import io
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

import click

from pageline.client import Operator
from pageline.documents.reports.brand import pack_brand
from pageline.errors import RejectError

_folder_argument = click.argument(
    "folder", type=click.Path(exists=True, file_okay=False, path_type=Path)
)


@click.group()
def brand() -> None:
    """Preview and set the look of a merchant's reports."""


@brand.command()
@_folder_argument
@click.option("--record", type=click.File("rb"), help="Show only this JSON record's report.")
@click.option("--out", required=True, type=click.File("wb"), help="The PDF to write.")
def preview(folder: Path, record: BinaryIO | None, out: BinaryIO) -> None:
    """Render a sample record and both covers with the brand in FOLDER. Needs no server."""
    # These take a second to import, which `set` and `clear` need not pay.
    import pikepdf

    from pageline.documents.reports.render import preview_brand

    with _explained():
        reports = preview_brand(pack_brand(folder), record.read() if record else None)
    with ExitStack() as opened:
        first, *covers = (opened.enter_context(pikepdf.open(io.BytesIO(r.pdf))) for r in reports)
        for cover in [] if record else covers:
            first.pages.extend(cover.pages)
        joined = io.BytesIO()
        first.save(joined, deterministic_id=True)
    out.write(joined.getvalue())
    click.echo(f"Wrote {out.name}.", err=True)


@brand.command("set")
@click.argument("merchant")
@_folder_argument
def change(merchant: str, folder: Path) -> None:
    """Give MERCHANT the brand in FOLDER, with PAGELINE_OPERATOR_TOKEN."""
    with _explained():
        bundle = pack_brand(folder)
    with Operator() as operator:
        click.echo(f"{merchant} now has brand {operator.set_brand(merchant, bundle).brand}.")


@brand.command()
@click.argument("merchant")
def clear(merchant: str) -> None:
    """Take MERCHANT's brand away, with PAGELINE_OPERATOR_TOKEN."""
    with Operator() as operator:
        operator.set_brand(merchant, None)
    click.echo(f"{merchant} now has the default look.")


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except RejectError as error:
        raise click.ClickException(str(error)) from None
