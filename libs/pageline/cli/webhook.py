from dataclasses import asdict

import click

from pageline.api.webhooks import SecretRotation
from pageline.cli.display import json_option, print_fields, print_json
from pageline.client import Client


@click.group()
def webhook() -> None:
    """Manage the merchant's webhook, with PAGELINE_TOKEN."""


@webhook.command("set")
@click.argument("url")
@json_option
def set_url(url: str, as_json: bool) -> None:
    """Send events to URL from now on, and print the secret that signs them."""
    with Client() as client:
        made = client.set_webhook(url)
    print_json(made) if as_json else print_fields(asdict(made))


@webhook.command()
@json_option
def show(as_json: bool) -> None:
    """Show the URL, and how the last delivery went."""
    with Client() as client:
        status = client.webhook()
    fields = asdict(status)
    last = {f"last_{name}": one for name, one in (fields.pop("last_delivery") or {}).items()}
    print_json(status) if as_json else print_fields(fields | last)


@webhook.command()
@click.option(
    "--overlap",
    type=click.IntRange(0),
    default=SecretRotation.overlap_seconds,
    show_default=True,
    metavar="SECONDS",
    help="For how long the old secret signs too.",
)
@json_option
def rotate(overlap: int, as_json: bool) -> None:
    """Make a new secret."""
    with Client() as client:
        made = client.rotate_webhook_secret(overlap)
    print_json(made) if as_json else print_fields(asdict(made))


@webhook.command()
def remove() -> None:
    """Stop sending, and drop the events that are still owed."""
    with Client() as client:
        client.remove_webhook()
    click.echo("No webhook is set now.")
