import logging
import textwrap
from pathlib import Path

import click

from pageline.cli.display import json_option, print_json
from pageline.doctor.findings import Finding, Level
from pageline.documents.recipes import choose_recipe
from pageline.errors import SetupError

_CHECKS = ("broker", "topics", "store", "keys", "engines", "fonts")


@click.command()
@click.argument("checks", nargs=-1, type=click.Choice(_CHECKS))
@click.option(
    "--data",
    type=click.Path(file_okay=False, path_type=Path),
    help="A data folder of `pageline up`, running or not.",
)
@click.option(
    "--language",
    "languages",
    multiple=True,
    metavar="CODE",
    help="Also check the engine for this language. Repeatable.",
)
@json_option
def doctor(
    checks: tuple[str, ...], data: Path | None, languages: tuple[str, ...], as_json: bool
) -> None:
    """Check the installation, and say how to fix what is wrong. It changes nothing.

    Run it with a service's settings. Exits 1 if there is a fault.
    """
    try:
        choose_recipe(languages)
    except ValueError as error:
        raise click.UsageError(str(error)) from None
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)  # It would repeat each failure.
    findings = _examine(checks or _CHECKS, data, languages)
    faults = sum(finding.level is Level.FAULT for finding in findings)
    if as_json:
        print_json({"faults": faults, "findings": findings})
    else:
        for finding in findings:
            click.echo(f"{finding.level:8} {finding.check:8} {finding.detail}")
            if finding.fix:
                click.echo(textwrap.indent(f"Fix: {finding.fix}", " " * 18))
        click.echo(f"Faults: {faults}.")
    if faults:
        raise SystemExit(1)


def _examine(
    checks: tuple[str, ...], data: Path | None, languages: tuple[str, ...]
) -> list[Finding]:
    import asyncio

    try:
        from pageline.doctor.checkup import check_up
        from pageline.settings import load_settings

        return asyncio.run(check_up(load_settings(), data, checks, languages))
    except SetupError as error:
        return [Finding("settings", Level.FAULT, "Nothing could be checked.", str(error))]
