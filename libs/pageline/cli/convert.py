"""`pageline convert`: read documents on this machine, with no broker."""

from pathlib import Path

import click


@click.command()
@click.argument(
    "files", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, writable=True, path_type=Path),
    help="Folder for NAME.txt, NAME.pdf, NAME.words.json and NAME.json.",
)
@click.option(
    "--language",
    "languages",
    multiple=True,
    help="A language code, such as eng or deu. Repeatable.",
)
@click.option("--engine", help="ppocr or tesseract. By default the languages decide.")
def convert(
    files: tuple[Path, ...], out: Path, languages: tuple[str, ...], engine: str | None
) -> None:
    """Turn FILES into text and searchable PDFs here, with no broker.

    Exits with 1 unless every file ends ready.
    """
    import asyncio

    from pageline.cli.conversion import convert_files
    from pageline.cli.outputs import check_outputs
    from pageline.documents.recipes import choose_recipe
    from pageline.errors import JobError, OutageError
    from pageline.settings import load_settings

    check_outputs(files, out)
    settings = load_settings()
    sources = list({source.name: source for source in files}.values())
    try:
        recipe = choose_recipe(languages, engine)
    except ValueError as error:
        raise click.UsageError(str(error)) from None
    try:
        out.mkdir(parents=True, exist_ok=True)
        ready = asyncio.run(convert_files(sources, out, recipe, settings))
    except (JobError, OutageError, OSError) as error:
        raise click.ClickException(str(error)) from None
    except asyncio.CancelledError:
        raise click.Abort from None
    click.echo(f"{ready} of {len(sources)} ready in {out}")
    if ready < len(sources):
        raise SystemExit(1)
