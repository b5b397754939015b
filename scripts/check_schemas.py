"""Check that schemas/ evolves safely. With --release, also record every version as released."""

import argparse
import hashlib
import json
import re
import sys
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path
from typing import Any

import avro.errors
import avro.schema
from avro.compatibility import ReaderWriterCompatibilityChecker, SchemaCompatibilityType

RELEASED = "released.json"
FILE_NAME = re.compile(r"([a-z-]+)\.v([1-9][0-9]*)\.avsc")


def without_docs(node: Any) -> Any:
    if isinstance(node, dict):
        return {
            key: part if key == "default" else without_docs(part)
            for key, part in node.items()
            if key != "doc"
        }
    return [without_docs(part) for part in node] if isinstance(node, list) else node


def fingerprint(path: Path) -> str:
    """Unlike Avro's own fingerprint, this one covers defaults and logical types."""
    schema = without_docs(json.loads(path.read_bytes()))
    return hashlib.sha256(json.dumps(schema, sort_keys=True).encode()).hexdigest()


def logical_types(node: Any, record: str = "", field: str = "") -> Iterator[tuple[str, str]]:
    """Each field's place with "", and again with each logical type that it holds."""
    if isinstance(node, list):
        for part in node:
            yield from logical_types(part, record, field)
    elif isinstance(node, dict):
        if "logicalType" in node:
            yield f"{record}.{field}", node["logicalType"]
        for one in node.get("fields", ()):
            yield f"{node['name']}.{one['name']}", ""
            yield from logical_types(one["type"], node["name"], one["name"])
        yield from logical_types([node.get("items"), node.get("values")], record, field)


def breaks(old: Path, new: Path) -> Iterator[str]:
    schemas = {path: avro.schema.parse(path.read_text("utf-8")) for path in (old, new)}
    for reader, writer in ((new, old), (old, new)):
        checker = ReaderWriterCompatibilityChecker()
        result = checker.get_compatibility(schemas[reader], schemas[writer])
        if result.compatibility is not SchemaCompatibilityType.compatible:
            causes = "; ".join(sorted({kind.name for kind in result.incompatibilities}))
            details = "; ".join(sorted(result.messages))
            yield f"{reader.name} cannot read {writer.name}: {causes} ({details})"
    # To Avro's rules, milliseconds and microseconds are the same long.
    before, after = (dict(logical_types(json.loads(path.read_bytes()))) for path in (old, new))
    for place in sorted(before.keys() & after.keys()):
        if before[place] != after[place]:
            yield f"{new.name} changes the logical type of {place} in {old.name}"


def faults(folder: Path) -> Iterator[str]:
    families: dict[str, dict[int, Path]] = {}
    for path in sorted(folder.glob("*.avsc")):
        try:
            avro.schema.parse(path.read_text("utf-8"))
        except avro.errors.AvroException as error:
            yield f"{path.name} is not an Avro schema: {str(error)[:200]}"
            return
        if match := FILE_NAME.fullmatch(path.name):
            families.setdefault(match[1], {})[int(match[2])] = path
        else:
            yield f"{path.name} is not named NAME.vNUMBER.avsc"
    owners: dict[str, str] = {}
    for family, versions in families.items():
        paths = [versions[number] for number in sorted(versions)]
        for old, new in combinations(paths, 2):
            yield from breaks(old, new)
        # The codec groups versions by record name, so a new file name is no fresh start.
        record = json.loads(paths[0].read_bytes())["name"]
        if owners.setdefault(record, family) != family:
            yield f"{family} and {owners[record]} both define {record}"
    for name, mark in json.loads((folder / RELEASED).read_bytes()).items():
        if not (folder / name).exists() or fingerprint(folder / name) != mark:
            yield f"{name} is released, so it must stay as it was. Add a new version instead."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--release", action="store_true")
    parser.add_argument("--folder", type=Path, default=Path(__file__).parent.parent / "schemas")
    given = parser.parse_args()
    if found := list(faults(given.folder)):
        sys.exit("\n".join(found))
    marks = {path.name: fingerprint(path) for path in sorted(given.folder.glob("*.avsc"))}
    if given.release:
        (given.folder / RELEASED).write_text(json.dumps(marks, indent=2) + "\n")
    print(f"{len(marks)} schema versions are compatible.")


if __name__ == "__main__":
    main()
