import click

from pageline.api.tokens import IssuedToken, TokenRequest
from pageline.cli.display import json_option, print_fields, print_json, print_table
from pageline.client import Operator
from pageline.errors import OutageError, SetupError
from pageline.merchants.model import Scope
from pageline.merchants.tokens import new_token, operator_token


@click.group()
def token() -> None:
    """Manage tokens, with PAGELINE_OPERATOR_TOKEN."""


@token.command()
@click.argument("scopes", nargs=-1, required=True, type=click.Choice([one.value for one in Scope]))
@click.option(
    "--merchant", "merchants", multiple=True, metavar="NAME", help="Repeatable for index."
)
@click.option("--all-merchants", is_flag=True, help="For index: every merchant, later ones too.")
@json_option
def add(
    scopes: tuple[str, ...], merchants: tuple[str, ...], all_merchants: bool, as_json: bool
) -> None:
    """Make a token. It is shown only this once."""
    request = TokenRequest(tuple(map(Scope, scopes)), merchants, all_merchants)
    with Operator() as operator:
        _show(operator.add_token(request), as_json)


@token.command("list")
@json_option
def list_all(as_json: bool) -> None:
    """List the tokens that work. The audit trail names them by these ids."""
    with Operator() as operator:
        tokens = operator.tokens()
    if as_json:
        print_json(tokens)
        return
    rows = [
        (
            one.token_id,
            "+".join(one.scopes),
            ",".join(one.merchants) or "all",
            one.created_at,
            one.expires_at,
        )
        for one in tokens
    ]
    print_table(("ID", "SCOPES", "MERCHANTS", "CREATED", "ENDS"), rows)


@token.command()
@click.argument("token_id")
@click.option(
    "--grace",
    type=click.IntRange(0),
    default=3600,
    show_default=True,
    metavar="SECONDS",
    help="For how long the old token goes on working.",
)
@json_option
def rotate(token_id: str, grace: int, as_json: bool) -> None:
    """Make a token with the same rights, and end the old one."""
    with Operator() as operator:
        _show(operator.rotate_token(token_id, grace), as_json)


@token.command()
@click.argument("token_id")
@json_option
def revoke(token_id: str, as_json: bool) -> None:
    """End a token, and the links that it made."""
    with Operator() as operator:
        ended = operator.revoke_token(token_id)
    print_json(ended) if as_json else click.echo(f"Revoked {ended.token_id}.")


@token.command()
def bootstrap() -> None:
    """Print a new operator token, with the services' Kafka settings and no other token."""
    import asyncio

    from pageline.merchants.seed import seed
    from pageline.settings import load_settings

    secret = new_token()
    try:
        asyncio.run(seed(load_settings(), operator_token(secret)))
    except OutageError as error:
        raise SetupError(f"{error} Check PAGELINE_KAFKA, and start a service first.") from None
    click.echo(secret)


def _show(issued: IssuedToken, as_json: bool) -> None:
    if as_json:
        print_json(issued)
    else:
        print_fields({"token_id": issued.token_id, "token": issued.token})
