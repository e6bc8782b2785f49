"""Writing a file whole or not at all, and never over a user's own."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from secrets import token_hex

from irtmagic.errors import DataError

type Version = tuple[int, int, int, int]
# Whether each file that this process has met was first read, and not first written.
_is_input: dict[Version, bool] = {}


@dataclass(frozen=True)
class Output:
    """A kind of file that we write under a name of the user's choosing.

    It replaces only a file of its own kind. Going by content also protects data that reached us
    through pandas, or in an earlier run.
    """

    name: str  # as in "it is not <name>"
    recognises: Callable[[Path], bool]
    suffixes: tuple[str, ...] = ()  # any, if none is listed


def protect(path: Path) -> None:
    """Record that a file was read as input, so that no output of its own kind replaces it."""
    _is_input.setdefault(_version(path), True)


@contextmanager
def replacing(path: str | os.PathLike[str], kind: Output | None) -> Iterator[Path]:
    """Give a path to write to, which takes the place of `path` if the block succeeds.

    `kind` is None only where we chose the name ourselves, as in a cache.
    """
    target = Path(path).expanduser().resolve()
    if kind and kind.suffixes and Path(path).suffix.lower() not in kind.suffixes:
        raise DataError(
            f"cannot write {kind.name} as '{path}'. End the name in {' or '.join(kind.suffixes)}."
        )
    if not target.parent.is_dir():
        raise DataError(f"cannot write '{path}': there is no folder '{Path(path).parent}'.")
    # Not in a temporary folder: on Windows the file would keep that folder's private access list.
    draft = target.with_name(f".irtmagic-{token_hex(8)}{Path(path).suffix.lower()}")
    try:
        if kind and target.exists() and (reason := _why_kept(target, kind)):
            raise DataError(
                f"'{path}' was not replaced, as {reason}. Choose another name, or delete it first."
            )
        # Whoever could not read the old file must not read the new, even while it is written.
        mode = target.stat().st_mode if target.is_file() else None
        draft.touch(0o666 if mode is None else 0o600, exist_ok=False)
        try:
            yield draft
            if mode is not None:
                draft.chmod(mode)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
        _is_input[_version(target)] = False
    except OSError as error:
        raise DataError(f"cannot write '{path}': {error.strerror or error}.") from error


def _why_kept(file: Path, kind: Output) -> str | None:
    if not file.is_file():
        return "it is not a file"
    if _is_input.get(_version(file)):
        return "it was read as input"
    if not os.access(file, os.W_OK):
        return "it is read-only"
    if file.stat().st_size and not kind.recognises(file):
        return f"it is not {kind.name} that irtmagic wrote"
    return None


def _version(file: Path) -> Version:
    """The same under any spelling of the path, or any link to it, until the file is changed."""
    status = file.stat()
    return status.st_dev, status.st_ino, status.st_mtime_ns, status.st_size
