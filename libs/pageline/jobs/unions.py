"""The base of the records that stand in an Avro union."""

from msgspec import Struct

BRANCH_FIELD = "-type"
"""fastavro picks a union's branch by the full record name that it finds in this field."""


class Branch(Struct, frozen=True, tag_field=BRANCH_FIELD, tag=lambda name: f"pageline.{name}"):
    pass
