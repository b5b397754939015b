from typing import Any

import click

from pageline.api.operations import MerchantSettings
from pageline.cli.display import json_option, print_fields, print_json, print_table
from pageline.cli.filters import with_options
from pageline.client import Operator

_AUTOMATIC = "auto"


@click.group()
def merchant() -> None:
    """Manage merchants, with PAGELINE_OPERATOR_TOKEN."""


_setting_options = with_options(
    click.option(
        "--language",
        "languages",
        multiple=True,
        metavar="CODE",
        help="Such as eng, rus or ara. Repeatable.",
    ),
    click.option("--engine", metavar="NAME|auto", help="With auto, the languages decide."),
    click.option(
        "--min-confidence", metavar="0..1|auto", help="A recognised page below this goes to review."
    ),
    click.option(
        "--require",
        "required_patterns",
        multiple=True,
        metavar="REGEX",
        help="Every document must match this. Repeatable. An empty one clears them all.",
    ),
    json_option,
)


def _given(options: dict[str, Any]) -> dict[str, Any]:
    given = {name: value for name, value in options.items() if value not in (None, ())}
    if given.get("min_confidence", _AUTOMATIC) != _AUTOMATIC:
        given["min_confidence"] = click.FloatRange(0, 1)(given["min_confidence"])
    if "required_patterns" in given:
        given["required_patterns"] = tuple(filter(None, given["required_patterns"]))
    return {name: None if value == _AUTOMATIC else value for name, value in given.items()}


@merchant.command()
@click.argument("name")
@_setting_options
def add(name: str, as_json: bool, **options: Any) -> None:
    """Add a merchant, and print its token. The token is shown only this once."""
    with Operator() as operator:
        added = operator.add_merchant(MerchantSettings(name, **_given(options)))
    if as_json:
        print_json(added)
    else:
        print_fields(vars(added))


@merchant.command("set")
@click.argument("name")
@_setting_options
def change(name: str, as_json: bool, **options: Any) -> None:
    """Change the given settings of a merchant, and keep the rest."""
    with Operator() as operator:
        changed = operator.change_merchant(name, **_given(options))
    if as_json:
        print_json(changed)
    else:
        _print_merchants([changed])


@merchant.command("list")
@json_option
def list_all(as_json: bool) -> None:
    """List the merchants and their settings."""
    with Operator() as operator:
        (print_json if as_json else _print_merchants)(operator.merchants())


def _print_merchants(merchants: list[MerchantSettings]) -> None:
    print_table(
        ("NAME", "LANGUAGES", "ENGINE", "MIN CONFIDENCE", "REQUIRED"),
        [
            (
                one.name,
                "+".join(one.languages),
                one.engine or _AUTOMATIC,
                _AUTOMATIC if one.min_confidence is None else one.min_confidence,
                "  ".join(one.required_patterns) or None,
            )
            for one in merchants
        ],
    )
