"""Comparing a value with the one that the release got."""

import json
from pathlib import Path

import pytest

FIXTURES = Path(__file__).parent / "fixtures"
VALUES = FIXTURES / "values"


def plain(value):
    """As it reads back from JSON."""
    return json.loads(json.dumps(value, default=lambda other: sorted(other) if isinstance(other, set) else str(other)))


def assert_holds(now, then, tolerance=0.0, where=""):
    """Equal, except that a mapping may have gained keys, and a float may be off by ``tolerance``."""
    if isinstance(then, dict):
        assert isinstance(now, dict), where
        for key, value in then.items():
            assert key in now, f"{where}/{key} has gone"
            assert_holds(now[key], value, tolerance, f"{where}/{key}")
    elif isinstance(then, list):
        assert isinstance(now, list), where
        assert len(now) == len(then), where
        for place, value in enumerate(then):
            assert_holds(now[place], value, tolerance, f"{where}/{place}")
    elif isinstance(then, str) and " ±" in then:  # the release gave a lopsided interval in this form too, wrongly
        assert now == then or now.startswith(f"{then.partition(' ±')[0]} ("), where
    else:
        assert now == (pytest.approx(then, abs=tolerance) if isinstance(then, float) else then), where


class Pins:
    """A name is ``FILE/KEY``, in fixtures/values."""

    def value(self, name, now):
        """What ``now`` was in the release."""
        file, key = name.split("/", 1)
        return json.loads((VALUES / f"{file}.json").read_text())[key]

    def check(self, name, now, tolerance=1e-9):
        assert_holds(plain(now), self.value(name, now), tolerance, name)
