"""The manual's links lead somewhere, its examples are valid, and the README lists every page."""

import re
from collections import Counter
from functools import cache
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
import yaml
from markdown_it import MarkdownIt

from defectgate_api.names import KIND
from defectgate_api.parsing import parse_spec

ROOT = Path(__file__).parents[1].resolve()
README = ROOT / "README.md"
MANUAL = sorted((ROOT / "docs").rglob("*.md"))


@cache
def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def anchors(page):
    """Each heading's id, as GitHub makes it."""
    seen = Counter()
    for opening, heading in pairwise(tokens(page)):
        if opening.type == "heading_open":
            text = "".join(part.content for part in heading.children)
            slug = re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-")
            yield f"{slug}-{seen[slug]}" if seen[slug] else slug
            seen[slug] += 1


def local_links(page):
    """The file and the anchor of each link and image."""
    for part in (part for token in tokens(page) for part in token.children or []):
        if (target := part.attrGet("href") or part.attrGet("src")) and not (url := urlsplit(target)).scheme:
            yield (page.parent / unquote(url.path)).resolve() if url.path else page, url.fragment


@pytest.mark.parametrize("page", [README, ROOT / "CHANGELOG.md", *MANUAL], ids=lambda page: page.name)
def test_each_link_leads_to_a_file_and_a_heading(page):
    broken = [
        f"{path}#{anchor}"
        for path, anchor in local_links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert broken == []


def example_specs():
    """Each whole test, and each snippet of a test's spec, with its shortened digests filled up."""
    for page in MANUAL:
        for block in (token for token in tokens(page) if token.type == "fence" and token.info == "yaml"):
            for example in yaml.safe_load_all(re.sub(r"\b[0-9a-f]{4,8}\.\.\.", "a" * 64, block.content)):
                spec = example.get("spec", {})
                # A workload's snippet has a template, and a policy's has otherModels.
                if spec and example.get("kind", KIND) == KIND and not spec.keys() & {"template", "otherModels"}:
                    yield pytest.param(spec, id=f"{page.name}:{block.map[0] + 1}")


@pytest.mark.parametrize("spec", list(example_specs()))
def test_the_gate_accepts_each_example(spec):
    assert parse_spec({"checkpoint": {"uri": "model.pt"}} | spec)


def test_the_readme_lists_every_page():
    assert MANUAL
    assert set(MANUAL) - {path for path, _ in local_links(README)} == set()


def test_the_readmes_cluster_commands_are_the_walkthroughs():
    def blocks(page):
        return [token.content for token in tokens(page) if token.type == "fence"]

    (steps,) = [block for block in blocks(README) if "helm install" in block]
    assert steps.split() == "".join(blocks(ROOT / "docs/get-started/cluster.md")).split()
