"""The IPython extension: a magic's line and cell in, a fit or a widget out.

    shell -> run -> parse (words, flags, values) -> a fit function

Loading it imports no numerics: the first fit does.
"""

from IPython.core.interactiveshell import InteractiveShell

from irtmagic.magics.completion import Completer
from irtmagic.magics.one_percent import refuse_model_under_line_magic
from irtmagic.magics.shell import IrtMagics


def load_ipython_extension(shell: InteractiveShell) -> None:
    """Register ``%qmatrix``, ``%fmp``, their cell forms and their tab completion."""
    shell.register_magics(IrtMagics)
    # %reload_ext comes here again, and must not leave two completers.
    matchers = shell.Completer.custom_matchers
    matchers[:] = [m for m in matchers if not isinstance(getattr(m, "__self__", None), Completer)]
    matchers.append(Completer(shell).match)
    if refuse_model_under_line_magic not in shell.input_transformers_post:
        shell.input_transformers_post.append(refuse_model_under_line_magic)
