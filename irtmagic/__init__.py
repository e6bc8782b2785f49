"""Item response theory in a notebook: ``%load_ext irtmagic``, then ``%%qmatrix?``."""

import lazy_loader

from irtmagic.version import __version__ as __version__

# Each name of __init__.pyi is imported when first used, so %load_ext imports no numerics.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
