"""Tab completion of flags, their values, variables, files, columns and the words of a spec."""

import os
import re
from functools import lru_cache
from glob import escape, glob
from itertools import pairwise

from IPython.core.completer import (
    CompletionContext,
    SimpleCompletion,
    SimpleMatcherResult,
    context_matcher,
)
from IPython.core.interactiveshell import InteractiveShell

from irtmagic.errors import UserError
from irtmagic.magics.flags import FLAGS, LISTS, by_spelling
from irtmagic.magics.words import FLAG, MISSING, QUOTED, WORD, lookup, siblings, unquoted

LARGEST_FILE = 20_000_000  # bytes; reading more for its column names would hold up the kernel

_MAGICS = "|".join(FLAGS)
_ON_LINE = re.compile(rf"\s*(?:%|[\w.]+\s*=\s*)?%({_MAGICS})\s(.*)")
_OPENS_CELL = re.compile(rf"\s*%%({_MAGICS})[ \t]+(.*)")
_QUOTES = ('"', "'")
_QUOTE = re.compile(r"""(?<![^-\s,=:+*~])(?:"[^"]*("?)|'[^']*('?))""")
_TRAIT = re.compile(rf"(?:^|;)[ \t]*({QUOTED.pattern}|\w[\w .]*?)[ \t]*(?::|=)", re.MULTILINE)
_CORRELATE = re.compile(r"\s*(correlated?|cov)\s*[:=]", re.IGNORECASE)

type Candidates = dict[str, list[str]]  # by the type that the menu shows
type Offer = tuple[str, Candidates]  # with the fragment that is being typed


class Completer:
    """Completes inside our magics, from the variables of one shell."""

    def __init__(self, shell: InteractiveShell) -> None:
        self.shell = shell

    @context_matcher(identifier="irtmagic", priority=100)
    def match(self, context: CompletionContext) -> SimpleMatcherResult:
        before = context.text_until_cursor
        if line := _ON_LINE.match(before):
            whole = context.line_with_cursor[line.start(2) :]
            fragment, candidates = self._on_line(line[1], line[2], whole)
        elif (cell := _OPENS_CELL.match(context.full_text)) and "%%" not in before:
            body = context.full_text[cell.end() :]
            fragment, candidates = self._in_body(cell[1], cell[2], body, before)
        else:
            return {"completions": []}
        after = context.line_with_cursor[len(before) :]
        completions = [
            SimpleCompletion(_as_typed(text, fragment, after), type=kind)
            for kind, texts in candidates.items()
            for text in texts
            if _continues(text, fragment)
        ]
        return {
            # Were there none at all, IPython would offer Python's names instead.
            "completions": completions or [SimpleCompletion(fragment, type="text")],
            "matched_fragment": fragment,
            "suppress": True,
            "ordered": True,
        }

    def _on_line(self, magic: str, line: str, whole: str) -> Offer:
        fragment = _open_quote(line) or re.split(r"[\s=,]", line)[-1]
        earlier = WORD.findall(line[: len(line) - len(fragment)].rstrip("="))
        if earlier and earlier[-1].startswith("#"):
            return fragment, {}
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
        if flag and kind in ("column", "columns", "group"):
            raw = kind != "columns" or flag.name == "long"
            candidates["column"] = [_word(name) for name in self._columns(magic, whole, raw)]
        if (
            kind in ("data", "q", "k", "priors", "variable", "group", *LISTS)
            and fragment[:1] not in _QUOTES
        ):
            names = siblings(fragment, self.shell.user_ns)
            candidates["variable"] = [n for n in names if n not in self.shell.user_ns_hidden]
        if kind in ("data", "q", "key", "folder"):
            paths = sorted(glob(escape(fragment.lstrip("\"'")) + "*"))
            candidates["path"] = [
                _word(path + os.sep if os.path.isdir(path) else path) for path in paths
            ]
        return fragment, candidates

    def _in_body(self, magic: str, line: str, body: str, before: str) -> Offer:
        # These bring in NumPy and pandas, so not at load.
        from irtmagic.spec.priors import FAMILIES
        from irtmagic.spec.source import quote

        bare = QUOTED.sub("_", before.removesuffix(_open_quote(before)))
        statement = bare.rpartition(";")[2]
        word = _open_quote(before) or re.split(r"[-\s,:;+*=~]", before)[-1]
        if "#" in bare:
            return word, {}
        if re.search(r"(?<![=~])~(?!~)", statement):
            return word, {} if "(" in statement else {"distribution": list(FAMILIES)}
        if magic == "fmp" and ":" in statement:
            return word, {"keyword": ["auto"] if "=" in statement else ["k="]}

        kind, keywords = "item", ["all"] if word else []
        if _CORRELATE.match(statement) or "~~" in statement:
            heads = [head for head in _TRAIT.findall(body) if not _CORRELATE.match(f"{head}:")]
            kind, names = "trait", list(dict.fromkeys(map(unquoted, heads)))
            keywords = ["all", "none"] if re.search(r":\s*\w*$", statement) else []
        else:
            names = self._columns(magic, line, raw=False)
            if magic == "qmatrix" and word and statement.strip() == word:
                keywords = ["correlate:"]
        quoted = [quote(name) for name in names]
        # A name with spaces or dashes may have been begun without its quote.
        starts = (start.start() for start in re.finditer(r"(?<![^-\s,:;+*=~])\S", before))
        begun = (before[s:] for s in starts if len(before) - s > len(word))
        longest = next((b for b in begun if any(_continues(q, b) for q in quoted)), word)
        return longest, {kind: quoted, "keyword": keywords}

    def _columns(self, magic: str, line: str, raw: bool) -> list[str]:
        """The columns of the data that a magic's line names; if `raw`, with the IDs' too."""
        flags = by_spelling(magic)
        for previous, word in pairwise(["", *WORD.findall(line)]):
            if word in flags or (previous in flags and flags[previous].kind != "switch"):
                continue
            data = lookup(word, self.shell.user_ns)
            data = unquoted(word) if data is MISSING else data
            if isinstance(data, str | os.PathLike):
                return _file_columns(os.path.expanduser(data), raw)
            table = data if hasattr(data, "columns") else getattr(data, "frame", data)
            return [str(name) for name in getattr(table, "columns", ())]
        return []


def _file_columns(path: str, raw: bool) -> list[str]:
    file = path if os.path.isfile(path) else path.rpartition("!")[0]  # less a sheet's name
    if not os.path.isfile(file) or os.path.getsize(file) > LARGEST_FILE:
        return []
    return _read_columns(os.path.abspath(path), os.stat(file).st_mtime_ns, raw)


@lru_cache(maxsize=16)
def _read_columns(path: str, modified: int, raw: bool) -> list[str]:
    from irtmagic.data import open_table

    try:
        table = open_table(path)
    except UserError:  # running the cell will say what is wrong
        return []
    if not raw:
        return list(table.columns)
    return list(table.long or [*filter(None, [table.id]), *table.columns])


def _open_quote(text: str) -> str:
    """The end of `text`, from a quote that it has not closed."""
    return next((found[0] for found in _QUOTE.finditer(text) if not any(found.groups())), "")


def _word(text: str) -> str:
    """`text` as one word of a magic's line."""
    return f'"{text}"' if re.search(r"[\s,#]", text) else text


def _continues(text: str, fragment: str) -> bool:
    return unquoted(text).casefold().startswith(fragment.lstrip("\"'").casefold())


def _as_typed(text: str, fragment: str, after: str) -> str:
    """Keep the quote that `fragment` opens. Close it, unless it is closed or more must follow."""
    name = unquoted(text)
    mark = fragment[0] if fragment.startswith(_QUOTES) else text[0] if name != text else ""
    closed = fragment.startswith(_QUOTES) and after.count(mark) % 2
    if mark == "'" and mark in name:
        return f'"{name}"'
    return mark + name + ("" if closed or name.endswith(os.sep) else mark)
