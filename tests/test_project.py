"""The project's own rules: layering, packaging, and reference pages that follow the code."""

import ast
import re
import runpy
import shutil
import subprocess
import sys
import zipfile
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import bertspace as bs
from bertspace.cli.main import commands

ROOT = Path(__file__).parent.parent
ORDER = (
    "inputs",
    "encoder",
    "store",
    "sql",
    "compute",
    "query",
    "pipeline",
    "report",
    "analysis",
    "export",
    "api",
    "explorer",
    "flows",
    "cli",
)
SHARED = ("__version__", "errors", "options", "wording")
# `Run.explore` opens a door.
UPWARD = {ROOT / "api/run.py": ".explorer"}
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def imports(file):
    """Each imported module's top-level name. One of our folders has a leading dot."""
    package = file.relative_to(ROOT).parts[:-1]
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else ()
            yield "." * bool(node.level) + [*base, *(node.module or node.names[0].name).split(".")][0]


@pytest.mark.parametrize("folder", ORDER)
def test_imports_point_down_and_only_flows_has_prefect(folder):
    found = {
        name for file in (ROOT / folder).rglob("*.py") for name in imports(file) if name != UPWARD.get(file)
    }
    assert found and "bertspace" not in found
    assert {name[1:] for name in found if name.startswith(".")} <= {
        *SHARED,
        *ORDER[: ORDER.index(folder) + 1],
    }
    assert ("prefect" in found) == (folder == "flows")


def imported_files(file):
    """The source files that a file imports, also within functions, but not only for type checking."""
    tree = ast.parse(file.read_text())
    guards = [
        node for node in tree.body if isinstance(node, ast.If) and "TYPE_CHECKING" in ast.unparse(node.test)
    ]
    for guard in guards:
        tree.body.remove(guard)
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.level:
            module = file.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            for alias in node.names:
                places = (module / f"{alias.name}.py", module / alias.name / "__init__.py")
                places += (module / "__init__.py", module.with_suffix(".py"))
                yield next(place for place in places if place.exists())


def test_no_files_import_one_another_in_a_cycle():
    files = [file for folder in ORDER for file in (ROOT / folder).rglob("*.py")]
    graph = {file: set(imported_files(file)) for file in files}
    graph[ROOT / "api/run.py"].remove(ROOT / "explorer/server.py")
    assert len(list(TopologicalSorter(graph).static_order())) >= len(files)


def test_every_source_folder_is_in_that_order():
    assert {marker.parent.name for marker in ROOT.glob("*/py.typed")} == set(ORDER)


def test_the_encoder_needs_only_torch_transformers_and_numpy():
    found = {name for file in (ROOT / "encoder").glob("*.py") for name in imports(file)}
    assert found - set(sys.stdlib_module_names) == {
        ".encoder",
        ".errors",
        ".wording",
        "torch",
        "transformers",
        "huggingface_hub",  # these two come with transformers
        "tokenizers",
        "numpy",
    }
    for name in ("errors", "wording"):
        assert set(imports(ROOT / f"{name}.py")) <= {*sys.stdlib_module_names, ".errors", ".wording"}


def test_the_wheel_has_every_source_and_data_file(tmp_path):
    for file in (*ROOT.glob("*.py"), ROOT / "py.typed"):
        shutil.copy(file, tmp_path)
    for folder in ORDER:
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


def test_the_reference_pages_and_the_deployments_follow_the_declarations():
    for name, make in runpy.run_path(ROOT / "docs/make_reference.py")["FILES"].items():
        assert (ROOT / name).read_text(encoding="utf-8") == make(), "run: make docs"


def test_the_whole_public_surface_is_listed():
    page = (ROOT / "docs/interface.md").read_text()
    listed = set(re.findall(r"(?<![\w-])--[a-z][a-z0-9-]*", page + (ROOT / "docs/options.md").read_text()))
    flags = {flag for one in commands.commands.values() for option in one.params for flag in option.opts}
    assert listed - {"--version", "--help"} == {flag for flag in flags if flag.startswith("--")}
    members = [name for owner in (bs.Run, bs.Result) for name in dir(owner) if not name.startswith("_")]
    assert [
        name for name in (*commands.commands, *bs.__all__, *members) if not re.search(f"`{name}[` ]", page)
    ] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_between_pages_hold(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings], name
    assert page == PAGES[0] or f"({page.relative_to(ROOT).as_posix()})" in PAGES[0].read_text()
