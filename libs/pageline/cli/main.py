"""The `pageline` command. A command's module is imported only when it is wanted."""

from importlib import import_module
from typing import Any

import click

from pageline.errors import ApiError, SetupError

_OWN_MODULE = """
    up serve submit status convert withdraw link batch audit
    merchant token brand hold webhook key
    provision doctor backup restore
    jobs dlq review reprocess replay verify top
"""
COMMANDS = {name: name for name in _OWN_MODULE.split()} | dict.fromkeys(
    ("stages", "pause", "resume", "drain"), "stages"
)


class SetupFault(click.ClickException):
    exit_code = 78  # EX_CONFIG: starting again will not help


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"pageline.cli.{COMMANDS[name]}"), name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except SetupError as error:
            raise SetupFault(str(error)) from None
        except ApiError as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=Commands)
@click.version_option(package_name="pageline")
def main() -> None:
    """Scans in; searchable text and PDFs out, exactly once."""
