"""Writes docs/reference/ from the docstrings: `make docs`."""

import ast
import doctest
import inspect
import re
import sys
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import toolkit

FOLDER = Path(__file__).parent / "reference"
PACKAGES = sorted({*toolkit.__all__, "course"})
_NOTICE = "<!-- Made from the docstrings by `make docs`. Edit those, and not this page. -->"


def public(package: str) -> dict[str, Any]:
    module = import_module(f"toolkit.{package}")
    return {name: getattr(module, name) for name in sorted(module.__all__, key=str.lower)}


def is_constant(thing: Any) -> bool:
    return not (inspect.isclass(thing) or inspect.isfunction(thing))


def _call(name: str, thing: Any) -> str:
    """A signature without its annotations, since the docstring gives each type in words."""
    signature = inspect.signature(thing)
    bare = [
        parameter.replace(annotation=parameter.empty)
        for parameter in signature.parameters.values()
        if parameter.name != "self"
    ]
    return name + re.sub(r"<function (\w+) at \w+>", r"\1", str(inspect.Signature(bare)))


def _imports(examples: str, home: ModuleType) -> str:
    """A docstring's example sees the names of its module. A reader has to import them."""
    code = "".join(example.source for example in doctest.DocTestParser().get_examples(examples))
    nodes = list(ast.walk(ast.parse(code)))
    names = [node for node in nodes if isinstance(node, ast.Name)]
    bound = {node.asname or node.name for node in nodes if isinstance(node, ast.alias)}
    bound |= {node.id for node in names if isinstance(node.ctx, ast.Store)}
    lines, wanted = [], {}
    for name in sorted({node.id for node in names} - bound & set(vars(home))):
        thing = getattr(home, name)
        if inspect.ismodule(thing):
            parent, _, last = thing.__name__.rpartition(".")
            start = f"from {parent} " * bool(parent)
            lines.append(f"{start}import {last}" + f" as {name}" * (name != last))
        else:
            owners = [f"toolkit.{p}" for p in PACKAGES if public(p).get(name) is thing]
            wanted.setdefault([*owners, home.__name__][0], []).append(name)
    lines += [f"from {module} import {', '.join(names)}" for module, names in wanted.items()]
    return "".join(f">>> {line}\n" for line in lines)


def _prose(text: str) -> str:
    """Paragraphs, with reStructuredText's tables kept aligned and no "<" taken for a tag."""
    return "\n\n".join(
        f"```text\n{paragraph}\n```"
        if paragraph.startswith(("==", "    "))
        else re.sub(r"(`[^`]*`)|<", lambda match: match[1] or "&lt;", paragraph)
        for paragraph in text.strip().split("\n\n")
    )


def _entries(text: str) -> str:
    """Each "name : meaning", with the lines indented under it, as an item of a list."""
    text = re.sub(r"^(\S.*?)(?: : (.*))?$", r"- `\1`: \2", text.strip(), flags=re.MULTILINE)
    return _prose(re.sub(r"^ {4}", "  ", text, flags=re.MULTILINE).replace(" \n", "\n"))


def _markdown(thing: Any) -> Iterator[str]:
    opening, *sections = re.split(r"^(\w+)\n-{3,}\n", inspect.cleandoc(thing.__doc__), flags=re.M)
    opening, prompt, rest = opening.partition(">>> ")
    yield _prose(opening)
    sections = ["Examples", prompt + rest] * bool(prompt) + sections
    for title, text in zip(sections[::2], sections[1::2], strict=True):
        yield f"**{title}**"
        if title == "Examples":
            home = thing if inspect.ismodule(thing) else sys.modules[thing.__module__]
            yield f"```pycon\n{_imports(text, home)}{text.strip()}\n```"
        else:
            yield _entries(text) if title in ("Parameters", "Attributes") else _prose(text)


def _members(cls: type) -> Iterator[str]:
    """The methods and properties that we wrote, inherited ones included."""
    ours = [base for base in cls.__mro__ if base.__module__.startswith("toolkit.")]
    for name in sorted({name for base in ours for name in vars(base) if name[0] != "_"}):
        found = [_function(vars(base)[name]) for base in ours if name in vars(base)]
        if inspect.isfunction(found[0]) and found[0].__module__.startswith("toolkit."):
            is_method = inspect.isfunction(getattr(cls, name))
            text = next((function.__doc__ for function in found if function.__doc__), "")
            words = " ".join(re.split(r"\w+\s+-{3,}|>>>", text)[0].split())
            label = _call(name, found[0]) if is_method else name
            yield f"- `{label}`" + f": {_prose(words)}" * bool(words)


def _function(member: Any) -> Any:
    """The function behind a property, a cached one, or scikit-learn's `available_if`."""
    return next((getattr(member, a) for a in ("fget", "func", "fn") if hasattr(member, a)), member)


def _page(package: str) -> Iterator[str]:
    things = public(package)
    yield f"# toolkit.{package}"
    yield from _markdown(import_module(f"toolkit.{package}"))
    yield " · ".join(f"[{name}](#{name.lower()})" for name in things)
    for name, thing in things.items():
        yield f"## {name}"
        if is_constant(thing):
            shown = list(thing) if isinstance(thing, dict | tuple) else None
            kind = "keys" if isinstance(thing, dict) else "items"
            yield f"Its {kind}: " + ", ".join(f"`{x}`" for x in shown) if shown else f"`{thing!r}`"
            continue
        yield f"`{_call(f'{package}.{name}', thing)}`"
        yield from _markdown(thing)
        if inspect.isclass(thing) and (members := "\n".join(_members(thing))):
            yield f"**Methods and properties**\n\n{members}"


def _index() -> Iterator[str]:
    yield "# Reference"
    yield "In a notebook, `flattening.flatten?` shows the same text."
    rows = [
        f"| [{name}]({name}.md) | {import_module(f'toolkit.{name}').__doc__.splitlines()[0]} |"
        for name in PACKAGES
    ]
    yield "\n".join(["| Package | What it holds |", "|---|---|", *rows])


def pages() -> dict[str, str]:
    """Each file's name and text."""
    parts = {"README": _index()} | {package: _page(package) for package in PACKAGES}
    return {f"{name}.md": "\n\n".join([_NOTICE, *page]) + "\n" for name, page in parts.items()}


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    texts = pages()
    for path in FOLDER.glob("*.md"):
        path.unlink()
    for name, text in texts.items():
        (FOLDER / name).write_text(text, encoding="utf-8", newline="\n")
