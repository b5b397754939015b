"""A real S3 server (MinIO) on loopback, with one bucket, that a test can stop and start."""

import os
import secrets
import subprocess
import time
from contextlib import closing, suppress
from pathlib import Path

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from pageline.local.ports import kept_port

MINIO = Path(__file__).parent.parent / ".tools/minio/bin/minio"


class S3Server:
    bucket = "pageline"

    def __init__(self, folder):
        self._folder = Path(folder)
        self._process = None
        self._folder.mkdir(parents=True, exist_ok=True)
        self.port = kept_port(self._folder / "port")
        self.env = {
            "PAGELINE_STORE": f"s3://{self.bucket}",
            "PAGELINE_S3_ENDPOINT": f"http://127.0.0.1:{self.port}",
            "PAGELINE_S3_REGION": "us-east-1",
            "PAGELINE_S3_ACCESS_KEY": secrets.token_hex(8),
            "PAGELINE_S3_SECRET_KEY": secrets.token_hex(16),
        }

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def client(self):
        """A plain boto3 client, as an upstream system would have. Close it after use."""
        return boto3.Session().client(
            "s3",
            endpoint_url=self.env["PAGELINE_S3_ENDPOINT"],
            region_name=self.env["PAGELINE_S3_REGION"],
            aws_access_key_id=self.env["PAGELINE_S3_ACCESS_KEY"],
            aws_secret_access_key=self.env["PAGELINE_S3_SECRET_KEY"],
            config=Config(
                retries={"total_max_attempts": 1},
                proxies={},
                read_timeout=10,
                defaults_mode="legacy",
            ),
        )

    def put(self, key, data):
        with closing(self.client()) as client:
            client.put_object(Bucket=self.bucket, Key=key, Body=data)

    def start(self):
        """Return once the bucket answers. The port and the data are the same every time."""
        if self._process:
            return
        if not MINIO.exists():
            raise RuntimeError(f"The S3 tests need MinIO at {MINIO}. `make test` installs it.")
        with (self._folder / "minio.log").open("ab") as log:
            self._process = subprocess.Popen(
                [MINIO, "server", "--address", f"127.0.0.1:{self.port}", self._folder / "data"],
                env={
                    "PATH": os.environ["PATH"],
                    "HOME": str(self._folder),
                    "MINIO_ROOT_USER": self.env["PAGELINE_S3_ACCESS_KEY"],
                    "MINIO_ROOT_PASSWORD": self.env["PAGELINE_S3_SECRET_KEY"],
                    "MINIO_UPDATE": "off",
                    "MINIO_BROWSER": "off",
                    "MINIO_CALLHOME_ENABLE": "off",
                },
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        try:
            self._await_bucket()
        except BaseException:
            self.stop()
            raise

    def stop(self):
        """Kill the server, as a crash would."""
        if self._process:
            self._process.kill()
            self._process.wait()
            self._process = None

    def _await_bucket(self):
        deadline = time.monotonic() + 60
        with closing(self.client()) as client:
            while self._process.poll() is None and time.monotonic() < deadline:
                with suppress(BotoCoreError, ClientError):
                    with suppress(client.exceptions.BucketAlreadyOwnedByYou):
                        client.create_bucket(Bucket=self.bucket)
                    client.list_objects_v2(Bucket=self.bucket, MaxKeys=1)
                    return
                time.sleep(0.05)
        raise RuntimeError(f"MinIO did not start. See {self._folder / 'minio.log'}.")
