import re
from pathlib import Path
from typing import Any

import click

from pageline.api.operations import MerchantSettings
from pageline.cli.display import json_option, print_fields, print_json, print_table
from pageline.cli.filters import with_options
from pageline.client import Operator

_AUTOMATIC = "auto"
_NEVER = "never"
_NO_VALUE = {"engine": _AUTOMATIC, "min_confidence": _AUTOMATIC, "retention_days": _NEVER}
# There is no m: six months must not be taken for six minutes.
_RETENTION = re.compile(r"([1-9][0-9]{0,8})([dhs])")
_IN_A_DAY = {"d": 1, "h": 24, "s": 24 * 60 * 60}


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
    click.option(
        "--record-schema", metavar="FILE", help="A JSON Schema for records. Empty clears it."
    ),
    click.option(
        "--referral-prefix", metavar="TEXT", help="Referral ids must start so. Empty clears it."
    ),
    click.option("--first-period", metavar="YYYY-MM", help="The earliest. Empty clears it."),
    click.option("--last-period", metavar="YYYY-MM", help="The latest. Empty clears it."),
    click.option(
        "--retention",
        "retention_days",
        metavar="30d|never",
        help="Delete each job this long after it ended, those already there too. In d, h or s.",
    ),
    click.option(
        "--delete-source/--keep-source",
        default=None,
        help="Once a referral is archived, delete everything but its report.",
    ),
    json_option,
)


def _given(options: dict[str, Any]) -> dict[str, Any]:
    given = {name: value for name, value in options.items() if value not in (None, ())}
    if given.get("min_confidence", _AUTOMATIC) != _AUTOMATIC:
        given["min_confidence"] = click.FloatRange(0, 1)(given["min_confidence"])
    if "required_patterns" in given:
        given["required_patterns"] = tuple(filter(None, given["required_patterns"]))
    if given.get("retention_days", _NEVER) != _NEVER:
        given["retention_days"] = _days(given["retention_days"])
    if given.get("record_schema"):
        given["record_schema"] = _schema_text(Path(given["record_schema"]))
    return {
        name: None if value == _NO_VALUE.get(name, "") else value for name, value in given.items()
    }


def _days(retention: str) -> float:
    if match := _RETENTION.fullmatch(retention):
        return int(match[1]) / _IN_A_DAY[match[2]]
    raise click.UsageError("--retention is never, or a time such as 30d, 12h or 90s.")


def _schema_text(file: Path) -> str:
    try:
        text = file.read_text("utf-8-sig")
    except OSError as error:
        raise click.UsageError(f"Cannot read {file}: {error.strerror}.") from None
    except UnicodeError:
        raise click.UsageError(f"Save {file} as UTF-8.") from None
    if not text:
        raise click.UsageError(f"{file} is empty.")
    return text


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


@merchant.command()
@click.argument("name")
@json_option
def revoke(name: str, as_json: bool) -> None:
    """End a merchant's tokens, and stop its uploads, queued work, links and webhooks."""
    with Operator() as operator:
        revoked = operator.revoke_merchant(name)
    print_json(revoked) if as_json else click.echo(f"Revoked {name}. Nothing was deleted.")


@merchant.command()
@click.argument("name")
@json_option
def restore(name: str, as_json: bool) -> None:
    """Undo a revocation, and print a new token."""
    with Operator() as operator:
        restored = operator.restore_merchant(name)
    print_json(restored) if as_json else print_fields(vars(restored))


@merchant.command("list")
@json_option
def list_all(as_json: bool) -> None:
    """List the merchants and their settings."""
    with Operator() as operator:
        (print_json if as_json else _print_merchants)(operator.merchants())


def _print_merchants(merchants: list[MerchantSettings]) -> None:
    print_table(
        ("NAME", "LANGUAGES", "ENGINE", "MIN CONFIDENCE", "RETENTION", "REFERRALS", "REQUIRED"),
        [
            (
                one.name + " (revoked)" * one.revoked,
                "+".join(one.languages),
                one.engine or _AUTOMATIC,
                _AUTOMATIC if one.min_confidence is None else one.min_confidence,
                f"{one.retention_days:g}d" if one.retention_days else _NEVER,
                _referral_rules(one),
                "  ".join(one.required_patterns) or None,
            )
            for one in merchants
        ],
    )


def _referral_rules(one: MerchantSettings) -> str | None:
    periods = f"{one.first_period or ''}..{one.last_period or ''}"
    rules = {
        f"{one.referral_prefix}*": one.referral_prefix,
        periods: one.first_period or one.last_period,
        "schema": one.record_schema,
        "delete-source": one.delete_source,
    }
    return ",".join(rule for rule, applies in rules.items() if applies) or None
