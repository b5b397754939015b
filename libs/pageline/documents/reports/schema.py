"""A merchant's JSON Schema. References resolve inside it, and are never fetched."""

import json
from decimal import Decimal, localcontext
from typing import Any

from jsonschema import Draft202012Validator, FormatChecker, SchemaError, validators
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

# Others are checked only if some further package happens to be installed, so results would vary.
_FORMATS = FormatChecker(["date", "email", "uuid"])
_DIGITS = 2_200
"""Enough to divide any two numbers of the size that a record may hold, for multipleOf."""


class RecordSchema:
    def __init__(self, text: str) -> None:
        """Raises ValueError with the cause."""
        try:
            schema = json.loads(text.removeprefix("\ufeff"), parse_float=_exact)
            draft = _draft(schema)
            draft.check_schema(schema)
            resource = Resource.from_contents(schema, DRAFT202012)
            _check_references(resource, Registry().resolver_with_root(resource))
            if isinstance(schema, dict):
                # With it, a reference to the root would go back to the unextended validator.
                schema.pop("$schema", None)
            types = draft.TYPE_CHECKER.redefine("integer", _is_integer)
            self._validator = validators.extend(draft, type_checker=types)(
                schema, registry=Registry(), format_checker=_FORMATS
            )
            self._validator.is_valid({})
        except json.JSONDecodeError as error:
            raise ValueError(f"the schema is not JSON: {error}") from None
        except SchemaError as error:
            raise ValueError(f"the schema is wrong at {error.json_path}: {error.message}") from None
        except Unresolvable as error:
            raise ValueError(f"the reference {error.ref!r} is not inside the schema") from None
        except RecursionError:
            raise ValueError("the schema is too deep, or refers to itself without end") from None

    def breach(self, record: dict[str, Any]) -> str | None:
        """Where the record first breaks the schema, in the schema's own words only."""
        try:
            with localcontext(prec=_DIGITS):
                error = next(self._validator.iter_errors(record), None)
        except (Unresolvable, RecursionError, ArithmeticError):
            return "the merchant's schema cannot be applied to this record"
        if error is None:
            return None
        detail = f"the record breaks the schema at #/{'/'.join(map(str, error.schema_path))}"
        if error.validator == "required" and isinstance(error.validator_value, list):
            lacking = [name for name in error.validator_value if name not in error.instance]
            detail += f": it lacks {', '.join(lacking)}"
        return detail[:300]


def _exact(written: str) -> Decimal | int:
    number = Decimal(written)
    return int(number) if number.adjusted() < 100 and _is_integer(None, number) else number


def _is_integer(_: object, value: object) -> bool:
    return type(value) is int or (isinstance(value, Decimal) and value == value.to_integral())


def _draft(schema: Any) -> Any:
    if not isinstance(schema, dict) or "$schema" not in schema:
        return Draft202012Validator
    if isinstance(schema["$schema"], str) and (draft := validators.validator_for(schema, None)):
        return draft
    raise ValueError("the schema's $schema names no known draft of JSON Schema")


def _check_references(resource: Resource[Any], resolver: Any) -> None:
    for keyword in ("$ref", "$dynamicRef"):
        if isinstance(resource.contents, dict) and keyword in resource.contents:
            resolver.lookup(str(resource.contents[keyword]))
    for part in resource.subresources():
        _check_references(part, resolver.in_subresource(part))
