import secrets
from contextlib import ExitStack, closing

import pytest

from pageline.client import Client
from tests.pipeline.batching import Clinic
from tests.stack import Stack


@pytest.fixture(scope="session")
def stack(tmp_path_factory):
    data = tmp_path_factory.mktemp("stack") / "data"
    with Stack(
        data,
        size={"PAGELINE_WORKERS": "2"},
        PAGELINE_MAX_UPLOAD_BYTES="2000000",
        PAGELINE_MAX_REDRIVES="1",
        PAGELINE_WEBHOOK_NETWORKS="127.0.0.1/32",
    ) as running:
        yield running


@pytest.fixture(scope="session")
def other_token(stack):
    """The token of a second merchant, named other."""
    return stack.ask("merchant", "add", "other")["token"]


@pytest.fixture
def new_merchant(stack):
    """Makes a merchant with the given options, and returns its name and client."""
    clients = []

    def make(*options):
        added = stack.ask("merchant", "add", f"m{secrets.token_hex(4)}", *options)
        clients.append(Client(stack.url, added["token"]))
        return added["name"], clients[-1]

    yield make
    for client in clients:
        client.close()


@pytest.fixture
def new_clinic(stack):
    """Makes a `Clinic`, with the options of `merchant add`."""
    with ExitStack() as clinics:
        yield lambda *options: clinics.enter_context(closing(Clinic(stack, *options)))
