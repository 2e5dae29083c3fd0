"""The manual's links lead somewhere, and its reference has every public name."""

import re
from pathlib import Path

import pytest

import haystacks
import mirage
import mmred_env
from mirage import evaluation

ROOT = Path(__file__).parents[1]
PATTERNS = ("*.md", "docs/*.md", "checkpoints/*/*.md", "mirage/**/*.md")
PAGES = sorted(page for pattern in PATTERNS for page in ROOT.glob(pattern))


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text(encoding="utf-8"))


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"(?m)^#+ (.+)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(link, page):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_every_link_leads_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page))
    assert [link for link in links if not leads_somewhere(link, page)] == []


@pytest.mark.parametrize("module", [mirage, evaluation, haystacks, mmred_env], ids=lambda module: module.__name__)
def test_the_reference_has_every_public_name(module):
    reference = prose(ROOT / "docs/api.md")
    assert [name for name in module.__all__ if not re.search(rf"`{name}\b", reference)] == []
