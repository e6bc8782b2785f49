"""A real JupyterLab on loopback, and a page object that drives it in Chromium."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import nbformat
from playwright.sync_api import Browser, Locator, Page, sync_playwright


def _program(variable: str, *names: str) -> str | None:
    return os.environ.get(variable) or next(filter(None, map(shutil.which, names)), None)


BROWSER = _program("IRTMAGIC_BROWSER", "chromium", "chromium-browser", "google-chrome")
FIREFOX = _program("IRTMAGIC_FIREFOX", "firefox-esr", "firefox")
PATIENCE = 120  # seconds; only a failing test waits this long

_OFFLINE_BROWSER = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
QUIET_SERVER = [
    "--no-browser",
    "--allow-root",
    "--ip=127.0.0.1",
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
    "--LanguageServerManager.autodetect=False",
]
_SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "notebook-extension/tracker": {"windowingMode": "none"},  # every cell is in the page
}


@dataclass(frozen=True)
class Server:
    url: str
    token: str
    root: Path

    def write_notebook(self, cells: Sequence[str]) -> str:
        """Make a notebook of these code cells, and return its name."""
        name = f"{secrets.token_hex(4)}.ipynb"
        content = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(c) for c in cells])
        content.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
        nbformat.write(content, self.root / name)
        return name


def private_jupyter(folder: Path) -> dict[str, str]:
    """Environment variables that keep Jupyter's settings and state inside `folder`."""
    for name, values in _SETTINGS.items():
        path = folder / "JUPYTERLAB_SETTINGS_DIR" / f"@jupyterlab/{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values))
    # nbgrader, a test dependency, would add its own menus and requests to every page.
    page_config = folder / "JUPYTER_CONFIG_DIR/labconfig/page_config.json"
    page_config.parent.mkdir(parents=True, exist_ok=True)
    page_config.write_text(json.dumps({"disabledExtensions": {"@jupyter/nbgrader": True}}))
    names = ["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"]
    names += ["JUPYTERLAB_SETTINGS_DIR", "JUPYTERLAB_WORKSPACES_DIR"]
    return {**os.environ, **{name: str(folder / name) for name in names}}


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_until_listening(port: int, process: subprocess.Popen) -> None:
    deadline = time.monotonic() + PATIENCE
    while process.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.1)
    raise RuntimeError(f"JupyterLab did not start: {process.args}")


@contextmanager
def serve(folder: Path) -> Iterator[Server]:
    """Run JupyterLab on `folder`/root, logging to `folder`/server.log."""
    port, token, root = free_port(), secrets.token_hex(16), folder / "root"
    root.mkdir(parents=True)
    command = [sys.executable, "-m", "jupyterlab", *QUIET_SERVER, "--expose-app-in-browser"]
    command += ["--JupyterNotebookApp.expose_app_in_browser=True"]
    command += [f"--port={port}", "--port-retries=0"]
    environment = {**private_jupyter(folder), "JUPYTER_TOKEN": token}
    with (
        (folder / "server.log").open("w") as log,
        subprocess.Popen(command, cwd=root, env=environment, stdout=log, stderr=log) as process,
    ):
        try:
            wait_until_listening(port, process)
            yield Server(f"http://127.0.0.1:{port}", token, root)
        finally:
            process.terminate()


@contextmanager
def chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=BROWSER, args=_OFFLINE_BROWSER)


@contextmanager
def open_notebook_7(browser: Browser, server: Server, cells: Sequence[str]) -> Iterator["Lab"]:
    """A new notebook of these code cells in Jupyter Notebook, which the same server serves."""
    with browser.new_context(viewport={"width": 1280, "height": 1000}) as context:
        context.set_default_timeout(PATIENCE * 1000)
        page, name = context.new_page(), server.write_notebook(cells)
        page.goto(f"{server.url}/notebooks/{name}?token={server.token}")
        lab = Lab(page, server)
        lab.wait_for_kernel(name)
        try:
            yield lab
        finally:
            page.evaluate("jupyterapp.serviceManager.sessions.shutdownAll()")


@contextmanager
def open_lab(browser: Browser, server: Server) -> Iterator["Lab"]:
    """A new window, 1,280 px wide, in the light theme. Its kernels stop when it closes."""
    with browser.new_context(viewport={"width": 1280, "height": 1000}) as context:
        context.set_default_timeout(PATIENCE * 1000)
        page = context.new_page()
        page.goto(f"{server.url}/lab?reset&token={server.token}")
        page.wait_for_function("window.jupyterapp")
        page.evaluate("jupyterapp.restored.then(() => jupyterapp.shell.collapseLeft())")
        page.locator("#jupyterlab-splash").wait_for(state="detached")
        lab = Lab(page, server)
        try:
            yield lab
        finally:
            lab.theme("light")
            page.evaluate("jupyterapp.serviceManager.sessions.shutdownAll()")


@dataclass(frozen=True)
class Lab:
    """One JupyterLab window. Cells are those of the notebook in front, counted from 0."""

    page: Page
    server: Server

    def command(self, name: str, **arguments: object) -> None:
        """Execute a JupyterLab command, and wait for it."""
        script = "async ([name, args]) => { await jupyterapp.commands.execute(name, args) }"
        self.page.evaluate(script, [name, arguments])

    def notebook(self, cells: Sequence[str]) -> None:
        """Open a new notebook of these code cells, and wait for its kernel."""
        name = self.server.write_notebook(cells)
        self.command("docmanager:open", path=name)
        self.wait_for_kernel(name)

    def wait_for_kernel(self, name: str) -> None:
        """Wait until the notebook `name` is in front, and its kernel idle."""
        self.page.wait_for_function(
            """name => {
                const session = window.jupyterapp?.shell.currentWidget?.sessionContext;
                return session?.path === name && session.kernelDisplayStatus === 'idle';
            }""",
            arg=name,
        )

    @property
    def name(self) -> str:
        return self.page.evaluate("jupyterapp.shell.currentWidget.context.path")

    def reload(self) -> None:
        """Load the page again, with the same notebook in front and the same kernel."""
        name = self.name
        self.page.goto(f"{self.server.url}/lab/tree/{name}?reset")
        self.wait_for_kernel(name)
        self.page.locator("#jupyterlab-splash").wait_for(state="detached")
        self.page.evaluate("jupyterapp.shell.collapseLeft()")

    def restart(self) -> None:
        self.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
        self.wait_for_kernel(self.name)

    def cell(self, index: int) -> Locator:
        panel = self.page.evaluate("jupyterapp.shell.currentWidget.id")
        return self.page.locator(f'[id="{panel}"] .jp-Cell').nth(index)

    def output(self, index: int) -> Locator:
        return self.cell(index).locator(".jp-Cell-outputArea")

    def sources(self) -> list[str]:
        return self.page.evaluate(
            """jupyterapp.shell.currentWidget.content.widgets
                .map(cell => cell.model.sharedModel.getSource())"""
        )

    def start(self, index: int) -> None:
        """Run a cell without waiting for it."""
        self.page.evaluate(
            """index => {
                const notebook = jupyterapp.shell.currentWidget.content;
                notebook.deselectAll();
                notebook.activeCellIndex = index;
                const run = (window.running = jupyterapp.commands.execute('notebook:run-cell'));
                run.finally(() => { window.finished = run });
            }""",
            index,
        )

    def wait(self) -> None:
        """Wait for the cell that was started last."""
        self.page.wait_for_function("window.finished === window.running")

    def run(self, index: int) -> Locator:
        """Run a cell to its end, and return its output."""
        self.start(index)
        self.wait()
        return self.output(index)

    def interrupt(self) -> None:
        self.command("notebook:interrupt-kernel")

    def theme(self, name: str) -> None:
        """Switch to "light" or "dark"."""
        theme = f"JupyterLab {name.title()}"
        self.command("apputils:change-theme", theme=theme)
        self.page.locator(f'body[data-jp-theme-name="{theme}"]').wait_for(state="attached")
        self.page.locator("#jupyterlab-splash").wait_for(state="detached")

    def screenshot(self, path: str | Path, part: Locator | None = None) -> None:
        """Save the window, or all of `part`, for which the window grows if it must."""
        if part is None:
            self.page.screenshot(path=path)
            return
        size = self.page.viewport_size
        height = max(size["height"], int(part.bounding_box()["height"]) + 300)
        self.page.set_viewport_size({**size, "height": height})
        part.screenshot(path=path)
        self.page.set_viewport_size(size)
