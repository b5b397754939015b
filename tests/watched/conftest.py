"""A stack on S3 that exports traces, with a queue that is too old after three seconds."""

import pytest

from tests.otlp_receiver import OtlpReceiver
from tests.s3_server import S3Server
from tests.stack import Stack


@pytest.fixture(scope="package")
def receiver():
    with OtlpReceiver() as running:
        yield running


@pytest.fixture(scope="package")
def s3(tmp_path_factory):
    with S3Server(tmp_path_factory.mktemp("s3")) as running:
        yield running


@pytest.fixture(scope="package")
def stack(tmp_path_factory, receiver, s3):
    settings = s3.env | {
        "PAGELINE_OTLP_ENDPOINT": receiver.url,
        "PAGELINE_OLDEST_BATCH_SECONDS": "3",
        "PAGELINE_INTERACTIVE_PAGES": "2",
        "PAGELINE_TEMPORARY_SECONDS": "3",
    }
    with Stack(tmp_path_factory.mktemp("watched") / "data", **settings) as running:
        yield running
