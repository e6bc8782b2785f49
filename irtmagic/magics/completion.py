"""Tab completion of flags, their values, variables, files and item names."""

import os
import re
from glob import escape, glob

from IPython.core.completer import (
    CompletionContext,
    SimpleCompletion,
    SimpleMatcherResult,
    context_matcher,
)
from IPython.core.interactiveshell import InteractiveShell

from irtmagic.magics.flags import FLAGS, LISTS, by_spelling
from irtmagic.magics.words import FLAG, WORD, lookup, siblings

_MAGICS = "|".join(FLAGS)
_ON_LINE = re.compile(rf"\s*(?:%|[\w.]+\s*=\s*)?%({_MAGICS})\s(.*)")
_OPENS_CELL = re.compile(rf"\s*%%({_MAGICS})[ \t]+(.*)")

Offer = tuple[str, dict[str, list[str]]]  # the fragment being typed, and candidates by type


class Completer:
    """Completes inside our magics, from the variables of one shell."""

    def __init__(self, shell: InteractiveShell) -> None:
        self.shell = shell

    @context_matcher(identifier="irtmagic", priority=100)
    def match(self, context: CompletionContext) -> SimpleMatcherResult:
        before = context.text_until_cursor
        candidates: dict[str, list[str]] = {}
        fragment = ""
        if line := _ON_LINE.match(before):
            fragment, candidates = self._on_line(line[1], line[2])
        elif cell := _OPENS_CELL.match(context.full_text):
            fragment, candidates = self._in_body(cell[2], before)
        completions = [
            SimpleCompletion(text, type=kind)
            for kind, texts in candidates.items()
            for text in texts
            if text.casefold().lstrip('"').startswith(fragment.casefold().lstrip('"'))
        ]
        return {
            "completions": completions,
            "matched_fragment": fragment,
            "suppress": True,
            "ordered": True,
        }

    def _on_line(self, magic: str, line: str) -> Offer:
        fragment = re.split(r"[\s=,]", line)[-1]
        earlier = WORD.findall(line[: len(line) - len(fragment)].rstrip("="))
        if earlier and earlier[-1].endswith(","):
            earlier.pop()
        flags = by_spelling(magic)
        flag = flags.get(earlier[-1]) if earlier else None
        if fragment.startswith("-") or (earlier and (not flag or flag.kind == "switch")):
            unused = [f for f in FLAGS[magic] if not set(f.spellings) & set(earlier)]
            if fragment.startswith("-") or not FLAG.fullmatch(earlier[0]):
                return fragment, {"flag": [f.spellings[0] for f in unused]}
            flag = None  # flags came first, so this may be the data

        candidates = {"value": list(flag.choices)} if flag else {}
        kind = flag.kind if flag else "data"
        if kind in ("column", "columns"):
            candidates["item"] = [
                f'"{name}"' if re.search(r"[\s,]", name) else name for name in self._columns(line)
            ]
        if kind in ("data", "q", "k", "priors", "variable", *LISTS):
            namespace = self.shell.user_ns
            names = siblings(fragment, namespace)
            candidates["variable"] = [n for n in names if n not in self.shell.user_ns_hidden]
        if kind in ("data", "q", "key", "folder"):
            paths = sorted(glob(escape(fragment.lstrip('"')) + "*"))
            paths = [path + os.sep * os.path.isdir(path) for path in paths]
            candidates["path"] = [f'"{path}"' if " " in path else path for path in paths]
        return fragment, candidates

    def _in_body(self, line: str, before: str) -> Offer:
        from irtmagic.spec.source import quote  # brings in NumPy and pandas, so not at load

        if re.search(r"#|(?<!=)~|^\s*(correlate|COV)\b", before):
            return "", {}
        unclosed = before.count('"') % 2
        fragment = before[before.rfind('"') :] if unclosed else re.split(r"[-\s,:+=~]", before)[-1]
        return fragment, {"item": [quote(name) for name in self._columns(line)]}

    def _columns(self, line: str) -> list[str]:
        """The columns of the first table that a magic's line names."""
        for word in WORD.findall(line):
            data = lookup(word, self.shell.user_ns)
            table = data if hasattr(data, "columns") else getattr(data, "frame", data)
            if hasattr(table, "columns"):
                return [str(name) for name in table.columns]
        return []
