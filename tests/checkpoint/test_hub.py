"""Hub ids, against a hub of our own on loopback."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pytest
from huggingface_hub import constants, file_download, hf_hub_download, utils

import lodestar
from tests.support.formats import trained_sentencepiece
from tests.support.letters import byte_level_file

TOKENIZER = json.dumps(byte_level_file()).encode()
WORDS = b"[UNK]\n[CLS]\n[SEP]\n[PAD]\n[MASK]\nnorth\n"
BERT = {"vocab.txt": WORDS, "config.json": b'{"model_type": "bert"}'}
REPO = "org/model"


class Hub(ThreadingHTTPServer):
    """One repository. A status that is set is the answer to every request of its kind."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.revisions = {"main": {}}
        self.listing_status = self.absent_status = self.error_code = None

    def publish(self, files, revision="main"):
        self.revisions[revision] = self.revisions[commit_of(files)] = files


def commit_of(files):
    return hashlib.sha1(repr(files).encode()).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def do_HEAD(self):
        status, headers, body = self.answer(unquote(urlsplit(self.path).path))
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        return body

    def answer(self, path):
        hub, is_listing = self.server, path.startswith("/api/")
        rest = path.partition("/revision/" if is_listing else "/resolve/")[2]
        revision, _, name = rest.partition("/")
        files = hub.revisions.get(revision or "main")
        if hub.error_code or files is None:
            code = hub.error_code or "RevisionNotFound"
            return 403 if code == "GatedRepo" else 404, {"X-Error-Code": code}, b""
        if is_listing:
            siblings = [{"rfilename": name} for name in files]
            info = {"id": REPO, "sha": commit_of(files), "siblings": siblings}
            return hub.listing_status or 200, {}, json.dumps(info).encode()
        if files.get(name) is None:
            return hub.absent_status or 404, {}, b""
        tag = hashlib.sha1(files[name]).hexdigest()
        return 200, {"X-Repo-Commit": commit_of(files), "ETag": f'"{tag}"'}, files[name]

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with Hub() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        endpoint = f"http://127.0.0.1:{server.server_port}"
        settings = {
            "ENDPOINT": endpoint,
            "HUGGINGFACE_CO_URL_TEMPLATE": endpoint + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "cache"),
            "HF_HUB_DISABLE_TELEMETRY": True,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
        }
        for name, value in settings.items():
            monkeypatch.setattr(constants, name, value)
            monkeypatch.setattr(file_download, name, value, raising=False)  # as 0.x copies some
        go_offline(monkeypatch, False)
        yield server
        server.shutdown()


def go_offline(monkeypatch, offline):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", offline)
    getattr(utils, "reset_sessions", list)()  # Before 1.0, a session reads the flag only once.


def north(**options):
    return lodestar.load(REPO, **options).encode("North").tokens


@pytest.mark.parametrize("outage", ["offline", "unreachable", "failing"])
def test_a_cached_repository_with_no_tokenizer_json_loads_without_the_hub(hub, monkeypatch, outage):
    hub.publish(BERT)
    assert north() == ["[CLS]", "north", "[SEP]"]
    if outage == "offline":
        go_offline(monkeypatch, True)
    elif outage == "unreachable":
        hub.shutdown()
        hub.server_close()
    else:
        hub.publish({})
        hub.listing_status = hub.absent_status = 503
    assert north() == ["[CLS]", "north", "[SEP]"]
    with pytest.raises(ConnectionError, match="cannot be reached"):
        lodestar.load("org/other")


def test_a_file_deleted_upstream_is_gone_online_and_then_offline(hub, monkeypatch):
    hub.publish({"tokenizer.json": TOKENIZER, "chat_template.jinja": b"old", **BERT})
    assert lodestar.load(REPO).side_files.chat_templates()["default"].value == "old"
    hub.publish(BERT)
    for offline in (False, True):
        go_offline(monkeypatch, offline)
        assert north() == ["[CLS]", "north", "[SEP]"]
        assert lodestar.load(REPO).side_files.names == ("config.json",)


@pytest.mark.parametrize("quirk", [{"absent_status": 502}, {"listing_status": 404}])
def test_a_mirror_that_fails_on_absent_files_or_lists_none_still_serves(hub, tmp_path, quirk):
    vars(hub).update(quirk)
    hub.publish({"tokenizer.json": TOKENIZER, "config.json": b'{"vocab_size": 9}'})
    assert [each.rule for each in lodestar.check(REPO).errors] == ["id-beyond-vocab-size"]
    assert "config.json" in lodestar.edit(REPO, tmp_path / "out", add_special=["<new>"]).files


def test_a_listed_config_that_cannot_be_fetched_is_never_taken_for_absent(hub, monkeypatch):
    hub.publish(BERT | {"tokenizer_config.json": None})
    with pytest.raises(ConnectionError, match=r"lists tokenizer_config\.json"):
        north()
    go_offline(monkeypatch, True)
    with pytest.raises(ConnectionError, match="not cached"):
        north()


@pytest.mark.parametrize("configs", [{}, {"config.json": b'{"model_type": "t5"}'}])
def test_a_vocabulary_that_was_cached_alone_waits_for_its_configs(hub, monkeypatch, configs):
    model = trained_sentencepiece(pad_id=0, eos_id=1, unk_id=2, bos_id=-1)
    hub.publish({"spiece.model": model} | configs)
    hf_hub_download(REPO, "spiece.model")
    go_offline(monkeypatch, True)
    with pytest.raises(ConnectionError, match=r"without its tokenizer_config\.json"):
        north()
    for offline in (False, True):
        go_offline(monkeypatch, offline)
        assert ("</s>" in north()) == bool(configs)


def test_a_revision_and_a_subfolder_are_followed(hub):
    inner = BERT | {"additional_chat_templates/tools.jinja": b"x"}
    hub.publish({"tokenizer.json": TOKENIZER})
    hub.publish({f"text/{name}": data for name, data in inner.items()}, "v2")
    tokenizer = lodestar.load(REPO, revision="v2", subfolder="text")
    assert tokenizer.encode("North").tokens == ["[CLS]", "north", "[SEP]"]
    assert tokenizer.side_files.chat_templates().keys() == {"tools"}
    with pytest.raises(FileNotFoundError, match="no revision 'v3'"):
        north(revision="v3")


@pytest.mark.parametrize(
    ("code", "message"), [("GatedRepo", "gated"), ("RepoNotFound", "no such model")]
)
def test_a_repository_that_is_closed_says_why(hub, code, message):
    hub.error_code = code
    with pytest.raises(OSError, match=message):
        north()


def test_a_file_past_the_limit_is_not_downloaded(hub, tmp_path):
    hub.publish({"tokenizer.json": TOKENIZER})
    with pytest.raises(lodestar.Refusal, match="file-too-large"):
        north(limits=lodestar.Limits(max_file_bytes=9))
    assert not list(tmp_path.rglob("tokenizer.json"))
