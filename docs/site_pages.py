"""MkDocs hooks that give the site the pages which are not in docs/.

These are the README, the changelog, the repository's files that pages link to, and the Python reference.
"""

import ast
import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

import bertspace

ROOT = Path(__file__).parents[1]
# Importing this file loads PyTorch, so its functions are read from the source.
PSEUDOWORDS = ROOT / "analysis/mapp/pseudoword.py"
LINK_TARGET = re.compile(r"(?<=\]\()(?!https?:)[^)#]+")
# The reference has these first, and then the other functions and the errors.
LEADING = ("embed", "open_run", "Run", "Result", "Occurrences", "Space")
# A search counts a match on these pages for less. They name nearly every term, and explain few.
LISTS = ("tables.md", "python-reference.md", "CHANGELOG.md", "architecture.md")
REFERENCE_OPENING = """# Python reference

This page is made from the docstrings, so `help()` shows the same text. The examples assume
`import bertspace as bs`, and a small `run`. [From Python](python.md) is the guide, and
[Interface](interface.md) says which names later releases will keep."""


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Add the pages, and point the links that leave docs/ at the site's own copy of their target."""
    sources = {page.src_uri: ROOT / "docs" / page.src_uri for page in files.documentation_pages()}
    sources |= {"index.md": ROOT / "README.md", "CHANGELOG.md": ROOT / "CHANGELOG.md"}
    names = {path.resolve(): name for name, path in sources.items()}

    def name_in_site(target: Path) -> str:
        if target in names:
            return names[target]
        if target.is_relative_to(ROOT.resolve() / "docs"):
            return target.relative_to(ROOT.resolve() / "docs").as_posix()
        name = f"repository/{target.relative_to(ROOT.resolve()).as_posix()}"
        if target.is_file() and name not in files.src_uris:
            files.append(File.generated(config, name, abs_src_path=str(target)))
        return name

    def relinked(page: Path) -> str:
        text = page.read_text(encoding="utf-8")
        return LINK_TARGET.sub(lambda link: name_in_site((page.parent / link[0]).resolve()), text)

    for name, path in sources.items():
        if name in files.src_uris:
            files.src_uris[name].content_string = relinked(path)
        else:
            files.append(File.generated(config, name, content=relinked(path)))
    files.append(File.generated(config, "python-reference.md", content="\n\n".join(python_reference())))
    return files


def on_page_markdown(markdown: str, page: Page, **_: Any) -> str:
    """Make the search list the guides before the pages that only mention a term."""
    if page.file.src_uri in LISTS:
        page.meta["search"] = {"boost": 0.2}
    elif any(section.title in ("Begin", "Guides") for section in page.ancestors):
        page.meta["search"] = {"boost": 2}
    return markdown


def public_members(owner: str) -> set[str]:
    """Return the names that the table of interface.md lists for a class."""
    interface = (ROOT / "docs/interface.md").read_text(encoding="utf-8")
    cells = re.findall(rf"(?m)^\| an? `{owner}`[^|]*\|(.*)", interface)
    return set(re.findall(r"`(\w+)`", " ".join(cells)))


def python_reference() -> Iterator[str]:
    """Yield an entry for each public function and class, and for each member that interface.md lists.

    The objects are inspected, since most signatures and docstrings are built from the options at import.
    """
    yield REFERENCE_OPENING
    tree = ast.parse(PSEUDOWORDS.read_text(encoding="utf-8"))
    unimported = {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}
    others = sorted(set(bertspace.__all__) - set(LEADING), key=lambda name: (name.endswith("Error"), name))
    for name in (*LEADING, *others):
        if name in unimported:
            arguments = unimported[name].args
            for argument in (*arguments.args, *arguments.kwonlyargs):
                argument.annotation = None
            yield entry(
                f"## {name}", f"{name}({ast.unparse(arguments)})", ast.get_docstring(unimported[name])
            )
            continue
        public = getattr(bertspace, name)
        yield entry(f"## {name}", call_of(name, public), inspect.getdoc(public))
        if inspect.isclass(public):
            listed = public_members(name)
            for member_name, member in inspect.getmembers(public):
                # A field's default, such as a string, has only the docstring of its type.
                if member_name in listed and (callable(member) or isinstance(member, property)):
                    call = call_of(f"{name.lower()}.{member_name}", member)
                    yield entry(f"### {name}.{member_name}", call, inspect.getdoc(member))


def call_of(name: str, function: Any) -> str | None:
    """Return a function's call with its defaults, or None for a class or a property."""
    if not inspect.isfunction(function):
        return None
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    return f"{name}{inspect.Signature(parameters)}"


def entry(heading: str, call: str | None, docstring: str | None) -> str:
    """Return one entry as Markdown, with its examples as code and its parameters as a definition list."""
    description, _, parameters = (docstring or "").partition("\nParameters\n----------\n")
    blocks = [heading]
    if call:
        blocks.append(f"`{call}`")
    for paragraph in description.strip().split("\n\n"):
        blocks.append(f"```pycon\n{paragraph}\n```" if paragraph.startswith(">>>") else paragraph)
    blocks.append(re.sub(r"(?m)^(\w+)\n    ", r"\n`\1`\n:   ", parameters))
    return "\n\n".join(blocks)
