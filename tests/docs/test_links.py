"""Check that every relative link and anchor in the Markdown files resolves."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt
from markdown_it.token import Token

ROOT = Path(__file__).parents[2]
DIRECTORIES = ["docs", "examples", "fixtures", "reports"]
MARKDOWN_FILES = sorted([*ROOT.glob("*.md"), *(path for name in DIRECTORIES for path in (ROOT / name).rglob("*.md"))])


def parse_markdown(path: Path) -> list[Token]:
    return MarkdownIt().enable("table").parse(path.read_text(encoding="utf-8"))


def find_link_targets(path: Path) -> Iterator[str]:
    for block in parse_markdown(path):
        for token in block.children or ():
            if token.type in {"link_open", "image"}:
                yield str(token.attrGet("href") or token.attrGet("src") or "")


def find_anchors(path: Path) -> Iterator[str]:
    """Yield the anchor that GitHub generates for each heading. A repeated heading gets a numeric suffix."""
    tokens = parse_markdown(path)
    counts: Counter[str] = Counter()
    for index, token in enumerate(tokens):
        if token.type == "heading_open":
            title = "".join(child.content for child in tokens[index + 1].children or ())
            anchor = re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
            yield f"{anchor}-{counts[anchor]}" if counts[anchor] else anchor
            counts[anchor] += 1


def find_broken_links(path: Path) -> list[str]:
    broken_links = []
    for target in find_link_targets(path):
        url = urlsplit(target)
        if url.scheme or url.netloc:
            continue
        destination = path.parent / unquote(url.path) if url.path else path
        needs_anchor = url.fragment and destination.suffix == ".md"
        if not destination.exists() or (needs_anchor and unquote(url.fragment) not in find_anchors(destination)):
            broken_links.append(target)
    return broken_links


@pytest.mark.parametrize("path", MARKDOWN_FILES, ids=lambda path: str(path.relative_to(ROOT)))
def test_relative_links_resolve(path):
    assert find_broken_links(path) == []


def test_readme_links_to_every_page():
    linked_paths = {ROOT / urlsplit(target).path for target in find_link_targets(ROOT / "README.md")}
    assert set((ROOT / "docs").glob("*.md")) - linked_paths == set()


def test_missing_files_and_anchors_are_reported(tmp_path):
    (tmp_path / "other.md").write_text("# The `run` file\n\n## Limits\n\n## Limits\n\n```sh\n# Comment\n```\n")
    page = tmp_path / "page.md"
    page.write_text(
        "# Title\n\n"
        "[a](#title) [b](other.md#the-run-file) [c](other.md#limits-1) [d](https://example.com/x) `[e](code.md)`\n\n"
        "[f](#absent) [g](other.md#comment) ![h](absent.png)\n\n"
        "| Page |\n|---|\n| [i](absent.md) |\n"
    )
    assert find_broken_links(page) == ["#absent", "other.md#comment", "absent.png", "absent.md"]
