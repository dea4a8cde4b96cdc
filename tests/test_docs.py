"""The manual agrees with the package, and with itself. pytest runs its examples as doctests."""

import inspect
import re
from importlib import import_module

import pytest
from numpydoc.validate import validate

from docs import docstrings
from tests.needs import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
WRITTEN = [page for page in PAGES if page.parent != docstrings.FOLDER]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.MULTILINE | re.DOTALL)


def links(page):
    """Each link's file and anchor."""
    text = re.sub(r"`[^`\n]*`", "", prose(page))
    for target in re.findall(r"""(?:\]\(|<img src=")([^)"\s]+)""", text):
        if "://" not in target:
            path, _, anchor = target.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    titles = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


def test_the_reference_is_current():
    saved = {path.name: path.read_text("utf-8") for path in docstrings.FOLDER.iterdir()}
    made = docstrings.pages()
    stale = sorted(name for name in saved | made if saved.get(name) != made.get(name))
    assert not stale, "Run `make docs`."


@pytest.mark.parametrize("package", docstrings.PACKAGES)
def test_every_public_name_has_a_docstring_with_an_example(package):
    opening = import_module(f"toolkit.{package}").__doc__
    lacking = [
        name
        for name, thing in docstrings.public(package).items()
        # A constant can have no docstring, so its package's tells of it.
        if (
            name not in opening
            if docstrings.is_constant(thing)
            else ">>>" not in f"{thing.__doc__}"
        )
    ]
    assert not lacking


# Known sections in order, a summary, every parameter with its type and description, and the result.
NUMPYDOC_CHECKS = {"GL06", "GL07", "GL08", "SS01", "RT01", "RT03"}
NUMPYDOC_CHECKS |= {"PR01", "PR02", "PR03", "PR04", "PR07", "PR10"}


def public_callables(package):
    """Each public function and class, and the public methods that are ours, by dotted name."""
    for name, thing in docstrings.public(package).items():
        if not docstrings.is_constant(thing):
            yield f"toolkit.{package}.{name}", thing
        methods = inspect.getmembers(thing, inspect.isroutine) if inspect.isclass(thing) else []
        for method_name, method in methods:
            is_ours = (getattr(method, "__module__", None) or "").startswith("toolkit")
            if is_ours and not method_name.startswith(("_", "set_")):
                yield f"toolkit.{package}.{name}.{method_name}", method


@pytest.mark.parametrize("package", docstrings.PACKAGES)
def test_docstrings_pass_numpydocs_validation_and_signatures_have_real_types(package):
    faults = []
    for name, thing in public_callables(package):
        errors = validate(name)["errors"]
        faults += [f"{name}: {text}" for code, text in errors if code in NUMPYDOC_CHECKS]
        if "Any" in str(inspect.signature(thing)):
            faults.append(f"{name} has Any in its signature")
    assert not faults


def test_every_link_leads_somewhere():
    broken = [
        f"{page.name}: {path.name}#{anchor}"
        for page in PAGES
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert not broken


def test_the_readme_leads_to_every_page():
    linked = {path for path, _ in links(ROOT / "README.md")}
    assert not set(WRITTEN) - linked - {ROOT / "README.md"}


def test_all_python_in_the_manual_is_a_doctest():
    for page in WRITTEN:
        for block in re.findall(r"^```py\w*\n(.*?)^```", page.read_text("utf-8"), re.M | re.S):
            assert block.startswith(">>> ") and "+SKIP" not in block, f"{page.name}: {block}"


def test_the_manual_names_nothing_that_is_gone():
    pattern = rf"`({'|'.join(docstrings.PACKAGES)})\.(?!md\b|py\b)(\w+)"
    gone = [
        f"{page.name}: {package}.{name}"
        for page in WRITTEN
        for package, name in re.findall(pattern, prose(page))
        if not hasattr(import_module(f"toolkit.{package}"), name)
    ]
    assert not gone
