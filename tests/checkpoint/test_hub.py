"""Hub ids, against a hub of our own on loopback."""

import hashlib
import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import numpy as np
import pytest
from huggingface_hub import constants, file_download, hf_hub_download, utils
from safetensors.numpy import load_file, save

import lodestar
from tests.support.formats import gguf_keys, trained_sentencepiece, write_gguf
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
        self.weights, self.sent = 0, []

    def publish(self, files, revision="main"):
        self.revisions[revision] = self.revisions[commit_of(files)] = files


def commit_of(files):
    return hashlib.sha1(repr(files).encode()).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.do_HEAD()
        with suppress(ConnectionError):
            self.wfile.write(body)
            for _ in range(self.megabytes()):
                self.wfile.write(bytes(2**20))
                self.server.sent.append(self.path)

    def megabytes(self):
        return self.server.weights if self.path.endswith(".gguf") else 0

    def do_HEAD(self):
        status, headers, body = self.answer(unquote(urlsplit(self.path).path))
        size = len(body) + self.megabytes() * 2**20
        self.send_response(status)
        for name, value in (headers | {"Content-Length": size}).items():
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


@pytest.mark.parametrize("cached", ["config.json", "tokenizer_config.json"])
def test_one_cached_config_waits_for_the_other(hub, monkeypatch, cached):
    configs = {"config.json": b'{"model_type": "bert"}', "tokenizer_config.json": b"{}"}
    hub.publish(BERT | configs)
    (absent,) = configs.keys() - {cached}
    for name in "vocab.txt", cached:
        hf_hub_download(REPO, name)
    go_offline(monkeypatch, True)
    with pytest.raises(ConnectionError, match=f"without its {absent}"):
        north()


@pytest.mark.parametrize("name", ["vocab.txt", "tokenizer.model"])
def test_no_vocabulary_that_was_cached_alone_loads_bare(hub, monkeypatch, name):
    hub.publish(BERT | {"tokenizer.model": trained_sentencepiece()})
    hf_hub_download(REPO, name)
    go_offline(monkeypatch, True)
    with pytest.raises(ConnectionError, match=r"without its tokenizer_config\.json"):
        north()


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


def gguf_bytes(tmp_path, name):
    keys = {"model": "gpt2", "pre": "gpt-2", **gguf_keys(name)} if name else {}
    return write_gguf(tmp_path / "source.gguf", **keys).read_bytes()


def publish_both(hub, folder, files):
    hub.publish(files)
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


@pytest.mark.parametrize(
    ("whole", "others"),
    [
        (["m.gguf"], []),
        (["M-7B.Q4_K_M.gguf", "M-7B.IQ2_XXS.gguf", "m-7b-bf16.gguf"], ["M-mmproj-f16.gguf"]),
        (["m-q8_0-00001-of-00002.gguf"], ["m-q8_0-00002-of-00002.gguf", "imatrix.gguf"]),
        (
            ["Q2_K/m-Q2_K-00001-of-00002.gguf", "Q8_0/m-Q8_0.gguf"],
            ["mmproj-F16.gguf", "imatrix.gguf"],
        ),
    ],
)
def test_ggufs_alone_load_without_their_weights(hub, tmp_path, monkeypatch, whole, others):
    bare, data = gguf_bytes(tmp_path, None), gguf_bytes(tmp_path, "gpt2")
    publish_both(hub, tmp_path / "in", dict.fromkeys(whole, data) | dict.fromkeys(others, bare))
    expected, hub.weights = lodestar.load(data).spec, 60_000
    assert lodestar.load(tmp_path / "in").spec == lodestar.load(REPO).spec == expected
    assert len(hub.sent) < 100
    assert len({path for path in hub.sent if "imatrix" not in path}) == 1
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert lodestar.load(REPO).spec == expected
    assert not utils.scan_cache_dir(tmp_path / "cache").warnings
    assert not list((tmp_path / "cache").rglob("*.gguf"))


def test_ggufs_of_two_vocabularies_or_cut_short_are_refused(hub, tmp_path):
    files = {f"{name}-Q8_0.gguf": gguf_bytes(tmp_path, name) for name in ("gpt2", "roberta")}
    publish_both(hub, tmp_path / "in", files)
    for source in REPO, tmp_path / "in":
        with pytest.raises(FileNotFoundError, match="several other vocabularies") as raised:
            lodestar.load(source)
        advised = str(raised.value).split('"')[1]
        assert lodestar.load(advised).spec == lodestar.load(files["gpt2-Q8_0.gguf"]).spec
    hub.publish({"m.gguf": files["gpt2-Q8_0.gguf"][:500]})
    with pytest.raises(lodestar.Refusal, match=r"m\.gguf.*past its end"):
        lodestar.load(REPO)


@pytest.mark.parametrize("listing_status", [None, 404])
@pytest.mark.parametrize("name", ["b Q8_0.gguf", "Q8_0/b.gguf"])
def test_one_gguf_can_be_named(hub, tmp_path, monkeypatch, name, listing_status):
    data = gguf_bytes(tmp_path, "roberta")
    hub.publish({"tokenizer.json": TOKENIZER, "a.gguf": gguf_bytes(tmp_path, "gpt2"), name: data})
    hub.publish(hub.revisions["main"], "v2")
    hub.publish({})
    hub.weights, hub.listing_status = 60_000, listing_status
    for offline, error in (False, FileNotFoundError), (True, ConnectionError):
        go_offline(monkeypatch, offline)
        assert lodestar.load(f"hf://{REPO}/{name}", revision="v2").spec == lodestar.load(data).spec
        with pytest.raises(error):
            lodestar.load(f"hf://{REPO}/{'a' if offline else 'c'}.gguf", revision="v2")
    assert len(hub.sent) < 100


def test_a_named_file_stands_alone_and_is_on_the_hub_only_if_that_is_said(hub):
    model = trained_sentencepiece(pad_id=0, eos_id=1, unk_id=2, bos_id=-1)
    hub.publish({"spiece.model": model, "config.json": b'{"model_type": "t5"}'})
    assert lodestar.load(f"hf://{REPO}/spiece.model").spec == lodestar.load(model).spec
    with pytest.raises(FileNotFoundError):
        lodestar.load(f"{REPO}/spiece.model")
    for source in REPO, f"{REPO}/config.json", f"{REPO}/../spiece.model":
        with pytest.raises(ValueError, match="ORG/REPO/FILE"):
            lodestar.load(f"hf://{source}")


@pytest.mark.parametrize("listing_status", [None, 404])
def test_an_edit_fetches_weights_of_any_size(hub, tmp_path, listing_status):
    size = lodestar.load(TOKENIZER).vocab_size
    table = np.arange(size * 64, dtype=np.float32).reshape(size, 64)
    index = {"weight_map": {"wte.weight": "part.safetensors"}}
    files = {"tokenizer.json": TOKENIZER, "part.safetensors": save({"wte.weight": table})}
    hub.publish(files | {"model.safetensors.index.json": json.dumps(index).encode()})
    hub.listing_status = listing_status
    limits = lodestar.Limits(max_file_bytes=table.nbytes // 2)
    lodestar.edit(REPO, tmp_path / "out", add_special="<a>", weights=True, limits=limits)
    written = load_file(tmp_path / "out/part.safetensors")["wte.weight"]
    assert np.array_equal(written[:-1], table)
