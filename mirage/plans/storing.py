"""Plans as plain JSON values."""

from __future__ import annotations

import reprlib
from dataclasses import MISSING, fields
from numbers import Integral
from typing import Any

from mirage.errors import InputError, check_option
from mirage.plans.aggregates import Tally
from mirage.plans.checking import MAX_DEPTH, check
from mirage.plans.language import NODES, Date, Location, Node, Plan, Read, Shows, Variable

FORMAT_VERSION = 1
_GROWN = Read | Date | Location | Tally  # whose later fields are stored only if they are set


def to_dict(plan: Plan) -> dict[str, Any]:
    """The plan as plain JSON values."""
    return {"format_version": FORMAT_VERSION, "plan": _dump(check(plan))}


def from_dict(data: dict[str, Any]) -> Plan:
    """The checked plan that ``to_dict`` wrote."""
    if not isinstance(data, dict) or data.keys() != {"format_version", "plan"}:
        raise InputError("A stored plan is an object with the keys format_version and plan, as `to_dict` writes it.")
    if (version := data["format_version"]) != FORMAT_VERSION:
        raise InputError(
            f"The plan has format {version!r} and this release reads {FORMAT_VERSION}. Upgrade mirage-rag."
        )
    return check(_load(data["plan"], depth=1))


def _dump(item: object) -> Any:
    if isinstance(item, Node | Variable):
        unsaid = {
            field.name: field.default for field in fields(item) if isinstance(item, _GROWN) and field.name != "value"
        }
        given = {name: _dump(value) for name, value in vars(item).items() if value not in (None, unsaid.get(name))}
        return {"type": type(item).__name__, **given}
    if isinstance(item, tuple):
        return [_dump(part) for part in item]
    return int(item) if isinstance(item, Integral) else item


def _load(item: object, depth: int) -> Any:
    if depth > MAX_DEPTH + 4:  # below the deepest step lie its parts, a variable, its list and a value
        raise InputError(f"The plan is nested more than {MAX_DEPTH} deep. Put alternatives in a Variable.")
    if isinstance(item, list):
        return tuple(_load(part, depth + 1) for part in item)
    if not isinstance(item, dict):
        return item
    kinds: dict[str, type] = {kind.__name__: kind for kind in (*NODES, Variable)}
    check_option("The type of each step", item.get("type"), tuple(kinds))
    kind = kinds[item["type"]]
    given = {name: _load(value, depth + 1) for name, value in item.items() if name != "type"}
    known = [field.name for field in fields(kind)]
    needed = {field.name for field in fields(kind) if field.default is MISSING}
    if not needed <= given.keys() <= set(known):
        raise InputError(f"{kind.__name__} has the fields {known}, but was given {reprlib.repr(list(given))}.")
    if issubclass(kind, Shows):
        parts = given.pop("parts")
        return kind(*(parts if isinstance(parts, tuple) else [parts]), **given)
    return kind(**given)
