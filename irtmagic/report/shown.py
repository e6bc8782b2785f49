"""A headline, a note and a table, as HTML and as text."""

from html import escape

import pandas as pd

MOST_ROWS, MOST_COLUMNS = 60, 14


class Shown:
    """Displays what `_summary` gives. The HTML sets no colour, so it suits any theme."""

    def _summary(self) -> tuple[str, str, pd.DataFrame]:
        raise NotImplementedError

    def __repr__(self) -> str:
        headline, note, table = self._summary()
        return "\n".join(filter(None, [headline, note, table.to_string(**_options())]))

    def _repr_html_(self) -> str:
        headline, note, table = self._summary()
        return (
            '<div class="tex2jax_ignore mathjax_ignore" style="overflow-x: auto">'
            f"<div><strong>{escape(headline)}</strong></div>"
            f'<div style="opacity: 0.75; margin-bottom: 0.4em">{escape(note)}</div>'
            f"{table.to_html(border=0, **_options())}</div>"
        )


def number(value: float) -> str:
    """Three decimals, unless that would hide a small coefficient."""
    return f"{value:.3f}" if 0.001 <= abs(value) < 1e5 else f"{value:.1e}" if value else "0"


def _options() -> dict:
    return {"max_rows": MOST_ROWS, "max_cols": MOST_COLUMNS, "float_format": number, "na_rep": ""}
