import base64
import secrets

import pytest

from pageline.settings import Settings
from pageline.storage.connect import open_store
from tests.s3_server import S3Server


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    with S3Server(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture
def root(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def backend():
    return "folder"


@pytest.fixture
def store_env(backend, root, request, monkeypatch):
    """Point the environment, and so any child process, at an empty store."""
    env = {"PAGELINE_STORE": str(root)}
    if backend == "s3":
        env = dict(request.getfixturevalue("minio").env)
        env["PAGELINE_STORE"] += f"/{secrets.token_hex(4)}"
    env["PAGELINE_MASTER_KEY"] = base64.urlsafe_b64encode(bytes(range(32))).decode()
    env["AWS_EC2_METADATA_DISABLED"] = "true"
    for name, value in env.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
async def store(store_env):
    async with open_store(Settings()) as opened:
        yield opened
