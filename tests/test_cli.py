"""The ``irtmagic`` shell command."""

import json
import subprocess
import sysconfig
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest
from lab_driver import QUIET_SERVER, free_port, private_jupyter, wait_until_listening

from irtmagic import __version__
from irtmagic.cli import FIRST_NOTEBOOK, main
from irtmagic.tutorials import SOURCE


def test_tutorials_copies_every_notebook(tmp_path):
    folder = tmp_path / "new" / "my course"
    assert main(["tutorials", str(folder)]) == 0
    assert (folder / FIRST_NOTEBOOK).exists()
    for source in SOURCE.glob("*.ipynb"):
        assert (folder / source.name).read_bytes() == source.read_bytes()


def test_version_names_the_release(capsys):
    with pytest.raises(SystemExit) as stop:
        main(["--version"])
    assert stop.value.code == 0
    assert capsys.readouterr().out == f"irtmagic {__version__}\n"


def test_a_changed_file_is_kept_and_named(tmp_path, capsys):
    main(["tutorials", str(tmp_path)])
    (tmp_path / FIRST_NOTEBOOK).write_text("mine")
    main(["tutorials", str(tmp_path)])
    assert (tmp_path / FIRST_NOTEBOOK).read_text() == "mine"
    kept = [line for line in capsys.readouterr().out.splitlines() if line.startswith("Kept")]
    assert kept == [f"Kept your own {tmp_path / FIRST_NOTEBOOK}"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "required"),
        (["tutorials"], "DIR"),
        (["tutorials", "here", "--no-browser"], "unrecognized arguments: --no-browser"),
        (["lab", "a file"], "cannot copy the tutorials to a file"),
    ],
)
def test_mistakes_get_a_message(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("a file").touch()
    with pytest.raises(SystemExit) as stop:
        main(arguments)
    assert stop.value.code
    assert message in capsys.readouterr().err


def test_lab_serves_the_quick_start_from_any_folder(tmp_path):
    port = free_port()
    script = Path(sysconfig.get_path("scripts")) / "irtmagic"
    command = [script, "lab", "--port", str(port), *QUIET_SERVER]
    environment = {**private_jupyter(tmp_path / "jupyter"), "JUPYTER_TOKEN": "secret"}
    client = build_opener(ProxyHandler({}))
    client.addheaders = [("Authorization", "token secret")]
    with subprocess.Popen(command, cwd=tmp_path, env=environment) as server:
        try:
            wait_until_listening(port, server)
            with client.open(f"http://127.0.0.1:{port}/") as page:
                assert page.url.rstrip("?").endswith(f"/lab/tree/{FIRST_NOTEBOOK}")
            with client.open(f"http://127.0.0.1:{port}/api/contents/{FIRST_NOTEBOOK}") as answer:
                cells = json.load(answer)["content"]["cells"]
        finally:
            server.terminate()
    assert server.returncode == 0
    assert any("%%qmatrix" in cell["source"] for cell in cells)
    assert (tmp_path / "irtmagic-tutorials" / FIRST_NOTEBOOK).exists()
