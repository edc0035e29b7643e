"""The project's own rules: layering, packaging, and reference pages that follow the code."""

import argparse
import ast
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from bertspace.cli.main import build_parser
from bertspace.store.schema import all_tables

ROOT = Path(__file__).parent.parent
FLOORS = {
    "inputs": 0,
    "encoder": 0,
    "store": 1,
    "sql": 2,
    "pipeline": 3,
    "analysis": 3,
    "report": 4,
    "flows": 5,
    "cli": 6,
}
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def imports(file):
    """Each imported module's top-level name. One of our folders has a leading dot."""
    package = file.relative_to(ROOT).parts[:-1]
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else ()
            yield "." * bool(node.level) + [*base, *(node.module or node.names[0].name).split(".")][0]


@pytest.mark.parametrize("folder", FLOORS)
def test_imports_point_down_and_only_flows_has_prefect(folder):
    found = {name for file in (ROOT / folder).rglob("*.py") for name in imports(file)}
    assert found and "bertspace" not in found
    assert all(FLOORS[name[1:]] < FLOORS[folder] for name in found - {f".{folder}"} if name.startswith("."))
    assert ("prefect" in found) == (folder == "flows")


def test_the_encoder_needs_only_torch_transformers_and_numpy():
    found = {name for file in (ROOT / "encoder").glob("*.py") for name in imports(file)}
    assert found - set(sys.stdlib_module_names) == {
        ".encoder",
        "torch",
        "transformers",
        "huggingface_hub",
        "numpy",
    }


def test_the_wheel_has_every_source_and_data_file(tmp_path):
    for folder in FLOORS:
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    expected = {
        f"bertspace/{file.relative_to(tmp_path).as_posix()}" for file in tmp_path.rglob("*") if file.is_file()
    }
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, tmp_path)
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-P", "-c", build], cwd=tmp_path, check=True, capture_output=True)
    with zipfile.ZipFile(next((tmp_path / "dist").glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected


def test_the_page_of_tables_follows_their_declarations():
    made = subprocess.run(
        [sys.executable, ROOT / "docs/make_tables.py"], capture_output=True, text=True, check=True
    )
    assert made.stdout == (ROOT / "docs/tables.md").read_text(), (
        "run: python docs/make_tables.py > docs/tables.md"
    )
    assert all(f"## {name}\n" in made.stdout for name in all_tables())


def test_every_command_and_flag_is_listed():
    page = (ROOT / "docs/interface.md").read_text()
    commands = next(one for one in build_parser()._actions if isinstance(one, argparse._SubParsersAction))
    flags = {flag for command in commands.choices.values() for flag in command._option_string_actions}
    assert set(re.findall(r"(?<![\w-])--[a-z][a-z0-9-]*", page)) - {"--version"} == flags - {"-h"}
    assert all(f"`{name} " in page or f"`{name}`" in page for name in commands.choices)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_between_pages_hold(page):
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target
    assert page == PAGES[0] or f"(docs/{page.name})" in PAGES[0].read_text()
