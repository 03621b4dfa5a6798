"""The operator's browser page. A procedure's panel is the script `panels/<procedure>.js`."""

from trocar.console.launch import console_server, page_server, run_page, show
from trocar.console.wire import image

__all__ = ["console_server", "image", "page_server", "run_page", "show"]
