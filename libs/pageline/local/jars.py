"""Apache Kafka's jars, fetched once with Maven into the user's cache folder."""

import fcntl
import os
import subprocess
import tempfile
from pathlib import Path

from pageline.errors import SetupError

# 4.3 and 4.4 can drop a commit's markers when they restart (KAFKA-20734).
KAFKA_VERSION = "4.2.2"

_POM = f"""\
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>pageline</groupId>
  <artifactId>broker</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId>
      <artifactId>kafka_2.13</artifactId>
      <version>{KAFKA_VERSION}</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId>
      <artifactId>slf4j-simple</artifactId>
      <version>1.7.36</version>
    </dependency>
  </dependencies>
</project>
"""
_COPY_JARS = [
    "mvn",
    "--batch-mode",
    "--quiet",
    "--strict-checksums",
    "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies",
    "-DincludeScope=runtime",
    "-DoutputDirectory=jars",
]


def jars_folder() -> Path:
    """Where the jars are kept. The folder exists only once it is complete."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser()
    return cache.absolute() / "pageline" / f"kafka-{KAFKA_VERSION}"


def fetch_jars() -> Path:
    """Return the folder of jars, after a download if this is its first use."""
    folder = jars_folder()
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with (folder.parent / "fetch.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not folder.exists():
                _download(folder)
    return folder


def _download(folder: Path) -> None:
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        Path(scratch, "pom.xml").write_text(_POM)
        maven = subprocess.run(_COPY_JARS, cwd=scratch, capture_output=True, text=True)
        if maven.returncode:
            raise SetupError(
                f"Maven could not fetch Apache Kafka {KAFKA_VERSION}. Check the network, and any "
                f"proxy or mirror in ~/.m2/settings.xml.\n{(maven.stdout + maven.stderr)[:1000]}"
            )
        os.sync()  # A power cut must not leave a complete-looking folder of empty jars.
        Path(scratch, "jars").rename(folder)


if __name__ == "__main__":
    fetch_jars()
