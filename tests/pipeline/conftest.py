import json

import pytest

from tests.stack import Stack


@pytest.fixture(scope="session")
def stack(tmp_path_factory):
    data = tmp_path_factory.mktemp("stack") / "data"
    with Stack(data, PAGELINE_MAX_UPLOAD_BYTES="2000000") as running:
        yield running


@pytest.fixture(scope="session")
def other_token(stack):
    """The token of a second merchant, named other."""
    return json.loads(stack.run("merchant", "add", "other", "--json").stdout)["token"]
