"""docker-compose.yml, and the table of ACLs in the docs."""

import re
from pathlib import Path

import yaml

from pageline.services import SERVICES

ROOT = Path(__file__).parent.parent.parent


def compose_services(**variables):
    text = (ROOT / "docker-compose.yml").read_text()
    filled = re.sub(r"\$\{(\w+):-(.*?)\}", lambda at: variables.get(at[1], at[2]), text)
    return yaml.safe_load(filled)["services"]


def documented_acls():
    """Yields a principal, an operation, a kind of resource and a name without the prefix."""
    section = (ROOT / "docs/deployment.md").read_text().split("### Least ACLs")[1].split("\n## ")[0]
    rows = [line.strip("| ").split(" | ") for line in section.splitlines() if line[:2] == "| "]
    for who, operations, kind, names in rows[1:]:
        for principal in SERVICES if who == "every service" else [who]:
            for operation in operations.split(", "):
                for name in [principal] if names == "its own name" else names.split(", "):
                    yield principal, operation, kind, name.strip("`")
