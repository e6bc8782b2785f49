"""Handing out the tutorial notebooks."""

import filecmp
import shutil
from pathlib import Path

_PACKAGE = Path(__file__).parent
# A wheel carries them inside the package; a checkout has them beside it.
SOURCE = (
    _PACKAGE / "_tutorials" if (_PACKAGE / "_tutorials").is_dir() else _PACKAGE.parent / "tutorials"
)


def copy_tutorials(folder: Path) -> list[Path]:
    """Copy the notebooks that `folder` lacks; return those that it has in another version."""
    kept = []
    for source in sorted(SOURCE.glob("*.ipynb")):
        target = folder / source.relative_to(SOURCE)
        if not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)
        elif not filecmp.cmp(source, target, shallow=False):
            kept.append(target)
    return kept
