import click

from pageline.api import NewMerchant
from pageline.cli.display import json_option, print_fields, print_json
from pageline.client import Operator


@click.group()
def merchant() -> None:
    """Manage merchants, with PAGELINE_OPERATOR_TOKEN."""


@merchant.command()
@click.argument("name")
@json_option
def add(name: str, as_json: bool) -> None:
    """Add a merchant, and print its token. The token is shown only this once."""
    with Operator() as operator:
        added = operator.add_merchant(NewMerchant(name))
    if as_json:
        print_json(added)
    else:
        print_fields(vars(added))
