"""Writing a file whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from irtmagic.errors import DataError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a path to write to, which takes the place of `path` if the block succeeds."""
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise DataError(f"cannot write '{path}': there is no folder '{Path(path).parent}'.")
    try:
        with TemporaryDirectory(dir=target.parent, prefix=".irtmagic-") as folder:
            draft = Path(folder, target.name)
            yield draft
            if target.is_file():  # whoever could not read the old file must not read the new
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
    except OSError as error:
        raise DataError(f"cannot write '{path}': {error.strerror or error}.") from error
