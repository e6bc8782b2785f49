"""What every widget has: a state, the cell that reproduces it, and a static stand-in."""

from html import escape
from threading import RLock
from typing import Any

import pandas as pd
from anywidget import AnyWidget
from IPython.display import display, update_display
from traitlets import Dict, observe

State = dict[str, Any]


class Widget(AnyWidget):
    """Either side may replace `state`. The kernel answers with a `view`, which names the state
    that it belongs to, so the browser knows a stale one even while the kernel is busy.
    """

    setup = Dict().tag(sync=True)  # what never changes, such as the items' names
    state = Dict().tag(sync=True)
    view = Dict().tag(sync=True)

    def __init__(self, setup: dict[str, Any], state: State) -> None:
        self._lock, self._displayed = RLock(), False
        super().__init__()
        self.setup = setup | {"id": self.model_id}
        self.state = state

    @property
    def cell(self) -> str:
        """The cell that reproduces the widget's state."""
        raise NotImplementedError

    def _summary(self) -> tuple[str, pd.DataFrame]:
        """A headline and a table, for a reader who has no kernel."""
        raise NotImplementedError

    def _respond(self) -> None:
        self._show(cell=self.cell)

    @observe("state")
    def _on_state(self, _: Any) -> None:
        with self._lock:
            self._respond()

    def set_state(self, sync_data: dict[str, Any]) -> None:
        with self._lock:  # traitlets holds notifications here, and would lose another thread's
            super().set_state(sync_data)

    def _show(self, **view: Any) -> None:
        self.view = {"state": self.state, **view}
        if self._displayed:
            update_display(self._stand_in(), raw=True, display_id=self.setup["id"])

    def _stand_in(self) -> dict[str, str]:
        headline, table = self._summary()
        cell = self.view["cell"]
        classes = f"irt-static-{self.setup['id']} tex2jax_ignore mathjax_ignore"
        return {
            "text/plain": f"{headline}\n\n{table.to_string()}\n\n{cell}".strip(),
            "text/html": f'<div class="{classes}">'
            f"<p><b>{escape(headline)}</b></p>{table.to_html()}<pre>{escape(cell)}</pre></div>",
        }

    def _ipython_display_(self) -> None:
        # JupyterLab never falls back from a dead widget to its other formats, so the stand-in
        # is an output of its own, which a live widget hides.
        with self._lock:
            display(self._repr_mimebundle_()[0], raw=True)  # type: ignore[index]
            display(self._stand_in(), raw=True, display_id=self.setup["id"])
            self._displayed = True

    def __repr__(self) -> str:
        return f"{type(self).__name__}: run this cell in Jupyter to use it."
