"""One short pass (fit, edit, insert) beyond JupyterLab in Chromium."""

import os

import lab_driver
import pytest
from marionette_driver import By, Wait, errors
from marionette_driver.marionette import Marionette
from playwright.sync_api import expect
from widget_driver import SIMULATE, bic, cell, opened, press

CELLS = [SIMULATE, "%%qmatrix scores --interactive\nf: E1-E5\ng: E6-E10"]


def test_notebook_7(browser, lab_server):
    with lab_driver.open_notebook_7(browser, lab_server, CELLS) as notebook:
        assert notebook.page.evaluate("jupyterapp.name") == "Jupyter Notebook"
        notebook.run(0)
        editor = opened(notebook, 1)
        start = bic(editor)
        cell(editor, 7, 0).click()
        edited = bic(editor)
        assert edited != start
        press(editor, "Insert cell")
        expect(notebook.run(2).locator(".irtmagic-fit")).to_contain_text(f"BIC {edited}")


@pytest.fixture
def firefox(tmp_path):
    """A stock Firefox under Mozilla's own driver. Playwright needs a patched build."""
    if not lab_driver.FIREFOX:
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("no Firefox: put firefox on PATH, or its path in IRTMAGIC_FIREFOX")
    firefox = Marionette(
        bin=lab_driver.FIREFOX,
        port=lab_driver.free_port(),
        headless=True,
        workspace=str(tmp_path),
        gecko_log=str(tmp_path / "firefox.log"),
    )
    try:
        firefox.start_session()
        firefox.timeout.implicit = firefox.timeout.script = lab_driver.PATIENCE
        firefox.set_window_rect(width=1280, height=1000)
        yield firefox
    finally:
        firefox.cleanup()


def test_firefox(firefox, lab_server):
    def evaluate(script):
        return firefox.execute_script(f"return {script}", sandbox=None)

    def find(selector):
        return firefox.find_element(By.CSS_SELECTOR, selector)

    def fitted_bic():
        find("[data-status=fitted]")
        return find("[data-figure=bic]").text

    firefox.navigate(
        f"{lab_server.url}/lab/tree/{lab_server.write_notebook(CELLS)}"
        f"?reset&token={lab_server.token}"
    )
    status = "window.jupyterapp?.shell.currentWidget?.sessionContext?.kernelDisplayStatus"
    wait = Wait(firefox, lab_driver.PATIENCE, ignored_exceptions=errors.JavascriptException)
    wait.until(
        lambda _: evaluate(f"{status} == 'idle' && !document.querySelector('#jupyterlab-splash')")
    )
    try:
        evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
        start = fitted_bic()
        find('[data-item="7"][data-trait="0"]').click()
        edited = fitted_bic()
        assert edited != start
        firefox.find_element(By.XPATH, "//button[.='Insert cell']").click()
        evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
        assert f"BIC {edited}" in find(".irtmagic-fit").text
    finally:
        evaluate("jupyterapp.serviceManager.sessions.shutdownAll()")
