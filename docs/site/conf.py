"""Sphinx's settings for the manual as a site. docs/site.md says how to build it.

The source folder is the repository's root, so a relative link means the same in a plain file and
on the site. The pages hold no markup of Sphinx's: the sidebar and the API reference are made here.
"""

import inspect
import re
import shutil
import sys
from dataclasses import is_dataclass
from functools import cached_property
from glob import glob
from pathlib import Path
from types import FunctionType

from docutils import nodes
from latex2mathml.converter import convert
from sphinx.addnodes import pending_xref

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT))

import irtmagic as irt  # noqa: E402 (from this checkout, whichever one is installed)

# A file goes under the first heading that matches it. Within a pattern, the files are in the order
# of the links in INDEXES, and then of their names.
SIDEBAR = {
    "Guides": ["docs/guide/*.md"],
    "Tutorials": ["tutorials/*.ipynb"],
    "Reference": ["docs/magics.md", "docs/spec-language.md", "docs/api.md", "docs/api/*.md"],
    "API": ["docs/reference/index.rst"],
    "More": ["docs/*.md", "CHANGELOG.md", "irtmagic/data/bundled/CREDITS.md"],
}
INDEXES = ["docs/api.md", "README.md"]
REFERENCE = ROOT / "docs" / "reference"  # written at each build, and ignored by git
CALLBACKS = {"close_with_cell", "set_state", "store_in", "of"}  # not for users to call
MEMBER = FunctionType | classmethod | property | cached_property
OWNERS = {"irt": "irtmagic", "fit": "irtmagic.Fit", "bank": "irtmagic.ItemBank"}

project = html_title = "irtmagic"
release = irt.__version__
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
root_doc = "README"
include_patterns = [root_doc + ".md", "docs/reference/*.rst"]
include_patterns += [pattern for patterns in SIDEBAR.values() for pattern in patterns]
exclude_patterns = [".*", "build", "**/node_modules"]

myst_heading_anchors = 4
myst_enable_extensions = ["dollarmath"]
smartquotes = False  # docstrings quote values that readers copy
nb_execution_mode = "off"
default_role = "py:obj"
autodoc_typehints = "none"  # the docstrings give the types in words
napoleon_use_ivar = True
napoleon_use_param = napoleon_use_rtype = False
suppress_warnings = ["ref.python"]  # a docstring's `name` that several classes have
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_math_renderer = "mathml"  # so that the site needs no network
html_static_path = ["style.css"]
html_css_files = ["style.css"]
html_copy_source = html_show_copyright = html_use_index = html_domain_indices = False


def sidebar():
    """The hidden tables of contents that the front page needs."""
    links = [
        (Path(index).parent / target).as_posix()
        for index in INDEXES
        for target in re.findall(r"(?m)^\|.*?\]\(([^)#]+)\)", (ROOT / index).read_text("utf-8"))
    ]
    text, seen = "", set()
    for caption, patterns in SIDEBAR.items():
        text += f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n"
        for pattern in patterns:
            found = sorted({Path(file).as_posix() for file in glob(pattern, root_dir=ROOT)} - seen)
            text += "\n".join(sorted(found, key=[*links, *found].index)) + "\n"
            seen.update(found)
        text += "```\n"
    return text


def members(owner):
    """The public names that irtmagic defines in a class, its bases included, or in a module."""
    if inspect.ismodule(owner):
        functions = inspect.getmembers(owner, inspect.isfunction)
        return [name for name, f in functions if f.__module__ == owner.__name__ and name[0] != "_"]
    ours = [
        base for base in getattr(owner, "__mro__", ()) if base.__module__.startswith("irtmagic")
    ]
    if owner is not irt.Fit and irt.Fit in ours:  # what it inherits is on Fit's page
        ours = [base for base in ours if base not in irt.Fit.__mro__]
    return sorted(
        {
            name
            for base in ours
            for name, member in vars(base).items()
            if name[0] != "_" and isinstance(member, MEMBER) and inspect.getdoc(member)
        }
    )


def result_classes(public):
    """The classes that public functions return, and that are not public names themselves."""
    methods = [getattr(owner, name) for owner in public for name in members(owner)]
    found = {
        getattr(result := inspect.signature(function).return_annotation, "__origin__", result)
        for function in [*public, *methods]
        if inspect.isfunction(function) or inspect.ismethod(function)
    }
    ours = [cls for cls in found if inspect.isclass(cls) and cls.__module__.startswith("irtmagic")]
    return sorted(set(ours) - set(public), key=lambda cls: cls.__name__)


def reference_page(module, name, thing):
    text = f"{name}\n{'=' * len(name)}\n\n"
    if inspect.ismodule(thing):
        listed = (f".. autofunction:: {module}.{name}.{each}\n" for each in members(thing))
        return text + f"{inspect.getdoc(thing)}\n\n" + "\n".join(listed)
    if not inspect.isclass(thing):
        return text + f".. autofunction:: {module}.{name}\n"
    # Only functions make the dataclasses, so their constructors' arguments are left out.
    text += f".. autoclass:: {module}.{name}{'()' if is_dataclass(thing) else ''}\n"
    if names := [each for each in members(thing) if each not in CALLBACKS]:
        text += f"   :members: {', '.join(names)}\n   :inherited-members:\n"
    return text


def write_reference(app):
    """A page for each public name and each kind of result, and their index."""
    public = {name: getattr(irt, name) for name in sorted(irt.__all__, key=str.lower)}
    parts = {
        "Public names": [("irtmagic", *entry) for entry in public.items()],
        "Results": [(c.__module__, c.__name__, c) for c in result_classes([*public.values()])],
    }
    shutil.rmtree(REFERENCE, ignore_errors=True)
    REFERENCE.mkdir()
    index = "Functions and classes\n=====================\n"
    for heading, entries in parts.items():
        index += f"\n{heading}\n{'-' * len(heading)}\n\n.. list-table::\n\n"
        for module, name, thing in entries:
            (REFERENCE / f"{name}.rst").write_text(reference_page(module, name, thing), "utf-8")
            index += f"   * - :doc:`{name}`\n     - {inspect.getdoc(thing).splitlines()[0]}\n"
        index += "\n.. toctree::\n   :hidden:\n\n" + "".join(f"   {n}\n" for _, n, _ in entries)
    (REFERENCE / "index.rst").write_text(index, "utf-8")


def prepare_page(app, name, source):
    if name == root_doc:
        source[0] += sidebar()
    # Pygments knows neither the spec language nor data files, and a file's name is a caption.
    source[0] = re.sub(r"(?m)^```(qmatrix|fmp|layers)$", "```text", source[0])
    source[0] = re.sub(
        r"(?m)^```(?:csv|dat) (\S+)$", r"```{code-block} text\n:caption: \1", source[0]
    )
    source[0] = re.sub(r"(?m)^```python \S+$", "```python", source[0])


def link_calls(app, doctree):
    """Make a span such as `fit.dif()` a link to that member's docstring."""
    for literal in list(doctree.findall(nodes.literal)):
        call = re.match(r"(irt|fit|bank)\.([\w.]+)", literal.astext())
        if call and isinstance(literal.parent, nodes.paragraph):
            target = f"{OWNERS[call[1]]}.{call[2]}"
            link = pending_xref("", refdomain="py", reftype="obj", reftarget=target)
            literal.parent.replace(literal, link)
            link += literal


def mathml(display):
    def visit(writer, node):
        writer.body.append(convert(node.astext(), display=display))
        raise nodes.SkipNode

    return visit, None


def add_front_page(app, error):
    if not error:
        shutil.copy(app.outdir / f"{root_doc}.html", app.outdir / "index.html")


def setup(app):
    app.add_html_math_renderer("mathml", mathml("inline"), mathml("block"))
    app.connect("builder-inited", write_reference)
    app.connect("source-read", prepare_page)
    app.connect("doctree-read", link_calls)
    app.connect("build-finished", add_front_page)
