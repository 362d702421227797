"""The documentation's examples run, and its links and names exist."""

import re
import sys

import pytest

from helpers.studies import REPOSITORY_ROOT, find_code_blocks, read_rows, run_command, run_script
from voxstate.commands.targets import TARGETS

DOCS_DIRECTORY = REPOSITORY_ROOT / "docs"
PAGES = [REPOSITORY_ROOT / "README.md", *sorted(DOCS_DIRECTORY.glob("*.md"))]


def read_code_blocks(page_name, language):
    """Return the code blocks in `language` of the page `page_name` in docs/."""
    blocks = find_code_blocks((DOCS_DIRECTORY / page_name).read_text())
    return [code for block_language, code in blocks if block_language == language]


def to_anchor(heading):
    """Return the anchor that GitHub gives `heading`."""
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


@pytest.mark.slow
def test_walkthrough_and_python_example_run(tmp_path):
    output = run_script("".join(read_code_blocks("your-own-data.md", "sh")), tmp_path)
    assert "48 guessed from the name of each file's folder at depth 1" in output
    assert (tmp_path / "results/report.html").exists()
    scored_ids = [row["id"] for row in read_rows(tmp_path / "scores.csv")]
    assert scored_ids[5:] == ["practice/audio/s01/5.wav", "s01"]
    (example,) = read_code_blocks("saved-models.md", "python")
    assert run_command(sys.executable, "-c", example, cwd=tmp_path).count(".wav") == 6


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_referenced_files_exist(page):
    text = page.read_text()
    paths = [page.parent / link for link in re.findall(r"\]\((?!http)([^)#]+)", text)]
    mentioned_paths = re.findall(r"\b(?:examples|benchmarks|envs)/[\w/]+\.\w+", text)
    paths += [REPOSITORY_ROOT / path for path in mentioned_paths]
    assert [path for path in paths if not path.exists()] == []


@pytest.mark.parametrize(
    "page", [*PAGES, REPOSITORY_ROOT / "CHANGELOG.md"], ids=lambda page: page.stem
)
def test_link_anchors_match_headings(page):
    for link_path, anchor in re.findall(r"\]\((?!http)([^)#]*)#([^)]+)", page.read_text()):
        linked_text = (page.parent / (link_path or page.name)).read_text()
        headings = re.findall(r"^#+ (.*)", linked_text, re.MULTILINE)
        assert anchor in [to_anchor(heading) for heading in headings]


def test_targets_agree_between_rules_cli_and_docs():
    rule_source = "".join(
        (REPOSITORY_ROOT / name).read_text() for name in ("Snakefile", "rules/targets.smk")
    )
    rule_names = re.findall(r"^rule (\w+):", rule_source, re.MULTILINE)
    page_text = (DOCS_DIRECTORY / "configuration.md").read_text()
    table = page_text.split("| Target |")[1].split("\n\n")[0]
    first_column = "".join(re.findall(r"^\|[^|]+", table, re.MULTILINE))
    documented_targets = re.findall(r"`(\w+)`", first_column)
    assert set(rule_names) == set(TARGETS) == set(documented_targets)
