"""What every widget has: a state, the cell that reproduces it, and a static stand-in."""

from html import escape
from threading import RLock
from typing import Any

import pandas as pd
from anywidget import AnyWidget
from IPython import get_ipython
from IPython.core.interactiveshell import ExecutionInfo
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
    stand_in = Dict().tag(sync=True)  # for the browser to store, where `update_display` cannot

    def __init__(self, setup: dict[str, Any], state: State) -> None:
        self._lock, self._displayed = RLock(), False
        super().__init__()
        self.setup = setup | {"id": self.model_id}
        self.state = state

    @property
    def cell(self) -> str:
        """The cell that reproduces the widget's state."""
        raise NotImplementedError

    def close_with_cell(self) -> None:
        """Close when the cell that is running now runs again, and so discards this widget."""
        shell = get_ipython()
        running = shell.displayhook.exec_result if shell else None
        if not (shell and running and running.info and (cell_id := running.info.cell_id)):
            return

        def close_if_rerun(info: ExecutionInfo) -> None:
            if info.cell_id == cell_id:
                shell.events.unregister("pre_run_cell", close_if_rerun)
                self.close()

        shell.events.register("pre_run_cell", close_if_rerun)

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
            self.stand_in = self._stand_in()
            update_display(self.stand_in, raw=True, display_id=self.setup["id"])

    def _stand_in(self) -> dict[str, str]:
        headline, table = self._summary()
        cell, notes = self.view["cell"], self.setup.get("notes", [])
        classes = f"irt-static-{self.setup['id']} tex2jax_ignore mathjax_ignore"
        paragraphs = "".join(f"<p>{escape(note)}</p>" for note in notes)
        return {
            "text/plain": "\n\n".join([headline, table.to_string(), *notes, cell]).strip(),
            "text/html": f'<div class="{classes}">'
            f"<p><b>{escape(headline)}</b></p>{table.to_html()}{paragraphs}"
            f"<pre>{escape(cell)}</pre></div>",
        }

    def _ipython_display_(self) -> None:
        # JupyterLab never falls back from a dead widget to its other formats, so the stand-in
        # is an output of its own, which a live widget hides.
        with self._lock:
            display(self._repr_mimebundle_()[0], raw=True)  # type: ignore[index]
            self.stand_in = self._stand_in()
            display(self.stand_in, raw=True, display_id=self.setup["id"])
            self._displayed = True

    def __repr__(self) -> str:
        return f"{type(self).__name__}: run this cell in Jupyter to use it."
