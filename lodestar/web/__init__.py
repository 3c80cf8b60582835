"""Self-contained HTML pages. They hold no script, and every value is escaped by the template."""

from functools import cache

import jinja2

from lodestar._util.printable import visible
from lodestar.web.rendering import runs, towers


def render(template: str, /, **values: object) -> str:
    """The page that a template of this package makes of these values."""
    return _environment().get_template(template).render(values)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters.update(runs=runs, towers=towers, visible=visible, grouped="{:,}".format)
    return environment
