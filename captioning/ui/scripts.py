"""Serves the page's modules and styles as they are, with no build step."""

import hashlib
from functools import cache
from pathlib import Path

from starlette.routing import Mount
from starlette.staticfiles import StaticFiles

from captioning.views.report import WEB as VIEWER

WEB = Path(__file__).parent / "web"
# Under their paths in the package, so that an import means the same to the browser and to the type checker.
_FOLDERS = {"ui/web": WEB, "views/web": VIEWER}


def routes() -> list[Mount]:
    return [Mount(f"{_prefix()}/{name}", StaticFiles(directory=folder)) for name, folder in _FOLDERS.items()]


def loader() -> str:
    """Gradio runs this with `element`, `server` and `upload` at hand."""
    return f"""
        import(`${{window.gradio_config.root}}{_prefix()}/ui/web/main.js`).then(
          (page) => page.start(element, server, upload),
          () => element.append("The page could not be loaded. Check the connection and reload it."),
        );
    """


@cache
def _prefix() -> str:
    """With a checksum, so that a browser never mixes an old module from its cache with a new one."""
    digest = hashlib.sha256()
    for folder in _FOLDERS.values():
        for path in sorted(folder.rglob("*.*")):
            digest.update(path.read_bytes())
    return f"/lens/{digest.hexdigest()[:12]}"
