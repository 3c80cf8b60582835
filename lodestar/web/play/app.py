"""The playground's server. It renders every result, so users' text meets only one escaper."""

import logging
import socket
from collections.abc import Mapping

import flask
from werkzeug.exceptions import HTTPException
from werkzeug.serving import BaseWSGIServer, make_server

from lodestar.tokenizer import Tokenizer
from lodestar.tokenizer.arguments import check_well_formed
from lodestar.web.play.comparing import Contender, TextComparison
from lodestar.web.rendering import render, short_names

HOST = "127.0.0.1"
MAX_CHARACTERS = 100_000
# JSON may spell a character in twelve bytes.
MAX_REQUEST_BYTES = 12 * MAX_CHARACTERS + 1000
PATIENCE_SECONDS = 20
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
    """The page, for tokenizers by the path or id that each was loaded from."""
    named = zip(short_names(list(tokenizers)), tokenizers.items(), strict=True)
    contenders = [Contender(name, source, tokenizer) for name, (source, tokenizer) in named]
    app = flask.Flask(__name__)
    app.config.update(MAX_CONTENT_LENGTH=MAX_REQUEST_BYTES, TRUSTED_HOSTS=[HOST, "localhost"])

    @app.get("/")
    def page() -> str:
        return render("play/templates/play.html", contenders=contenders, patience=PATIENCE_SECONDS)

    @app.get("/page.css")
    def shared_style() -> flask.Response:
        return flask.Response(render("page.css"), mimetype="text/css")

    @app.post("/tokens")
    def tokens() -> str:
        return _results(contenders, flask.request.get_json())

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


def _results(contenders: list[Contender], request: object) -> str:
    if not isinstance(request, dict) or not isinstance(text := request.get("text"), str):
        flask.abort(400, 'Send a JSON object with a string in "text".')
    if len(text) > MAX_CHARACTERS:
        flask.abort(413)
    try:
        check_well_formed(text)
    except ValueError as error:
        flask.abort(400, str(error))
    options = {name: bool(request.get(name)) for name in ("add_special_tokens", "special_as_text")}
    comparison = TextComparison.of(contenders, text, **options)
    start = text[: _SHOWN["staged_characters"]]
    as_text = options["special_as_text"]
    stages = [each.stages(start, as_text) for each in contenders] if request.get("stages") else []
    return render("play/templates/results.html", comparison=comparison, stages=stages, shown=_SHOWN)
