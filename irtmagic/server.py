"""The JupyterLab extension's server side: copies of the tutorials, and the fits' style sheet."""

import os
from pathlib import Path

from jupyter_server.auth.decorator import authorized
from jupyter_server.base.handlers import APIHandler, AuthenticatedFileHandler
from jupyter_server.serverapp import ServerApp
from jupyter_server.utils import url_path_join
from tornado import web

from irtmagic.tutorials import copy_tutorials

START_PAGE = "00-start-here.ipynb"
TEMPLATES = Path(__file__).parent / "report" / "templates"


class TutorialsHandler(APIHandler):
    """POST ``{"folder": ...}`` copies the tutorials there, and answers with the start page."""

    auth_resource = "contents"

    @web.authenticated
    @authorized
    def post(self) -> None:
        root = Path(self.contents_manager.root_dir)
        # Links are not resolved: Jupyter follows those that a user keeps under the root.
        folder = Path(os.path.abspath(root / (self.get_json_body() or {}).get("folder", "")))
        if not folder.is_relative_to(root):
            raise web.HTTPError(404, "That folder is outside the one that Jupyter serves.")
        # From anywhere inside a copy, such as its labs, that copy is the one that is meant.
        served = (each for each in (folder, *folder.parents) if each.is_relative_to(root))
        copies = (each for each in served if (each / START_PAGE).exists())
        folder = next(copies, folder / "irtmagic-tutorials")
        try:
            copy_tutorials(folder)
        except OSError as error:
            raise web.HTTPError(409, f"{error.strerror}. Try from another folder.") from error
        self.finish({"path": (folder / START_PAGE).relative_to(root).as_posix()})


def _load_jupyter_server_extension(server: ServerApp) -> None:
    base = url_path_join(server.base_url, "irtmagic")
    tutorials = (f"{base}/tutorials", TutorialsHandler)
    styles = (rf"{base}/(fit\.css)", AuthenticatedFileHandler, {"path": str(TEMPLATES)})
    server.web_app.add_handlers(".*$", [tutorials, styles])


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": __name__}]
