"""The playground's server. It renders every result, so users' text meets only one escaper."""

import logging
import socket
from collections.abc import Mapping
from functools import partial

import flask
import jinja2
from werkzeug.exceptions import HTTPException
from werkzeug.serving import BaseWSGIServer, make_server

from lodestar._util.printable import visible
from lodestar.explaining.explanation import Explanation, stage_title
from lodestar.explaining.inspection import family
from lodestar.tokenizer import Tokenizer
from lodestar.tokenizer.arguments import check_well_formed
from lodestar.web.play.comparing import have_same_ids, mark_differences, sides_of
from lodestar.web.rendering import runs

HOST = "127.0.0.1"
MAX_CHARACTERS = 100_000
# JSON may spell a character in twelve bytes.
MAX_REQUEST_BYTES = 12 * MAX_CHARACTERS + 1000
# Counts cover the whole text. Drawing all of a long one would stall the page at every key.
_SHOWN = {"tokens": 3000, "places": 50, "tokens_in_place": 40, "staged_characters": 500}

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def serve(tokenizers: Mapping[str, Tokenizer], port: int) -> BaseWSGIServer:
    """A server that is listening on loopback; port 0 takes any free one."""
    app = create_app(tokenizers)
    logging.getLogger("werkzeug").setLevel(logging.WARNING)
    # Bound here, since werkzeug would end the process over a port that is taken.
    with socket.create_server((HOST, port)) as listener:
        return make_server(HOST, port, app, threaded=True, fd=listener.fileno())


def create_app(tokenizers: Mapping[str, Tokenizer]) -> flask.Flask:
    """The page, for tokenizers by name. Saved truncation and padding are ignored."""
    plain = {name: one.with_truncation(None).with_padding(None) for name, one in tokenizers.items()}
    app = flask.Flask(__name__)
    app.config.update(MAX_CONTENT_LENGTH=MAX_REQUEST_BYTES, TRUSTED_HOSTS=[HOST, "localhost"])
    templates = app.jinja_env
    shared = jinja2.PackageLoader("lodestar.web", ".")
    templates.loader = jinja2.ChoiceLoader([jinja2.PackageLoader(__package__ or ""), shared])
    templates.filters.update(runs=runs, visible=visible, grouped="{:,}".format)
    templates.globals.update(family=family, stage_title=stage_title, shown=_SHOWN)

    @app.get("/")
    def page() -> str:
        return flask.render_template("play.html", names=list(plain))

    @app.get("/page.css")
    def shared_style() -> flask.Response:
        return flask.Response(flask.render_template("page.css"), mimetype="text/css")

    @app.post("/tokens")
    def tokens() -> str:
        return _results(plain, flask.request.get_json())

    @app.errorhandler(HTTPException)
    def in_plain_words(error: HTTPException) -> flask.Response:
        words = _TOO_LONG if error.code == 413 else error.description
        return flask.Response(words, error.code, mimetype="text/plain")

    @app.after_request
    def guarded(response: flask.Response) -> flask.Response:
        response.headers.update(_HEADERS)
        return response

    return app


_TOO_LONG = f"The playground takes {MAX_CHARACTERS:,} characters. For more, use lodestar compare."


def _results(tokenizers: Mapping[str, Tokenizer], request: object) -> str:
    if not isinstance(request, dict) or not isinstance(text := request.get("text"), str):
        flask.abort(400, 'Send a JSON object with a string in "text".')
    if len(text) > MAX_CHARACTERS:
        flask.abort(413)
    try:
        check_well_formed(text)
    except ValueError as error:
        flask.abort(400, str(error))
    options = {name: bool(request.get(name)) for name in ("add_special_tokens", "special_as_text")}
    sides = sides_of(tokenizers, text, **options)
    compared = [side for side in sides if not side.error]
    return flask.render_template(
        "results.html",
        source=text,
        size=len(text.encode()),
        sides=sides,
        compared=compared,
        places=mark_differences(compared, text),
        same_ids=have_same_ids(compared),
        stages=partial(_stages, text, options) if request.get("stages") else None,
    )


def _stages(text: str, options: dict[str, bool], tokenizer: Tokenizer) -> object:
    return Explanation.of(
        tokenizer, text[: _SHOWN["staged_characters"]], **options
    ).changed_stages()
