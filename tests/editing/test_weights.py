"""Tiny models are written and read by the safetensors library; the oracle spells new tokens."""

import json
import tracemalloc

import numpy as np
import pytest
import safetensors
import tokenizers
from safetensors.numpy import load_file, save, save_file
from typer.testing import CliRunner

import lodestar
from lodestar.cli.application import build
from lodestar.editing import read_spellings
from tests.support.formats import gguf_keys, write_gguf
from tests.support.shapes import FIXTURES

CORPUS = ["The keeper trimmed the lamp at dusk.", "zygzag zygzag quokka 日本 日本"] * 2
SIZE, WIDTH = 457, 6
V = "the vocabulary"
LLAMA = {"model.embed_tokens.weight": (V, WIDTH), "lm_head.weight": (V, WIDTH)}
MODELS = {
    "untied": LLAMA | {"model.layers.0.mlp.up_proj.weight": (9, WIDTH), "model.scale": ()},
    "tied": {"transformer.wte.weight": (V, WIDTH), "transformer.wpe.weight": (512, WIDTH)},
    "bert": {
        "bert.embeddings.word_embeddings.weight": (V, WIDTH),
        "cls.predictions.bias": (V,),
        "cls.predictions.decoder.bias": (V,),
        "cls.predictions.transform.dense.weight": (WIDTH, WIDTH),
    },
    "roberta": {
        "roberta.embeddings.word_embeddings.weight": (V, WIDTH),
        "lm_head.bias": (V,),
        "lm_head.dense.bias": (WIDTH,),
    },
    "bart": {"model.shared.weight": (V, WIDTH), "final_logits_bias": (1, V)},
    "t5": {f"{name}.weight": (V, WIDTH) for name in ("shared", "decoder.embed_tokens", "lm_head")},
    "transposed": LLAMA | {"cls.predictions.dense.weight": (WIDTH, V)},
}


def tensors(shapes, rows=SIZE, dtype=np.float32):
    draw = np.random.default_rng(0).normal
    sized = {name: [rows if n == V else n for n in shape] for name, shape in shapes.items()}
    return {name: np.asarray(draw(size=shape), dtype) for name, shape in sized.items()}


def write_model(folder, arrays, rows=SIZE, shape="gpt2", **config):
    folder.mkdir()
    (folder / "tokenizer.json").write_bytes((FIXTURES / f"{shape}.json").read_bytes())
    (folder / "config.json").write_text(json.dumps({"vocab_size": rows} | config))
    save_file(arrays, folder / "model.safetensors", {"format": "pt"})
    return folder


def oracle(folder):
    return tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))


def read_json(path):
    return json.loads(path.read_bytes())


def unread():
    pytest.fail("the corpus was read")
    yield


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("kind", MODELS)
def test_kept_rows_are_copied_and_a_new_one_is_the_mean_of_its_spelling(tmp_path, kind, dtype):
    before = tensors(MODELS[kind], 464, dtype)
    source, out = write_model(tmp_path / "in", before, 464, eos_token_id=456), tmp_path / "out"
    lodestar.edit(source, out, prune_to=CORPUS, add_special="<|tool|>", weights=True)
    old, new, after = oracle(source), oracle(out), load_file(out / "model.safetensors")
    assert read_json(out / "config.json") == {
        "vocab_size": new.get_vocab_size(),
        "eos_token_id": new.token_to_id(old.id_to_token(456)),
    }
    assert after.keys() == before.keys()
    *kept, tool = (old.token_to_id(new.id_to_token(at)) for at in range(new.get_vocab_size()))
    assert tool is None
    for name, shape in MODELS[kind].items():
        expected = before[name]
        if V in shape:
            axis = shape.index(V)
            parts = expected.take(old.encode("<|tool|>").ids, axis).astype(float)
            mean = parts.mean(axis, keepdims=True).astype(dtype)
            expected = np.concatenate([expected.take(kept, axis), mean], axis)
        np.testing.assert_array_equal(after[name], expected, strict=True)
    with safetensors.safe_open(out / "model.safetensors", "np") as file:
        assert file.metadata() == {"format": "pt"}


def test_bfloat16_is_copied_by_bits_and_rounded_to_the_nearest_even(tmp_path):
    bits = np.random.default_rng(0).integers(2**16, size=(SIZE, 3), dtype=np.uint16)
    source = write_model(tmp_path / "in", {})
    first, second = oracle(source).encode("qz").ids
    # 1 and its neighbours above; then 1 and -3.
    bits[first], bits[second] = (0x3F80, 0x3F81, 0x3F80), (0x3F81, 0x3F82, 0xC040)
    data = save({"wte.weight": bits.view(np.float16)})
    length = int.from_bytes(data[:8], "little")
    header = data[8 : 8 + length].replace(b"F16", b"BF16")
    data = len(header).to_bytes(8, "little") + header + data[8 + length :]
    (source / "model.safetensors").write_bytes(data)
    lodestar.edit(source, tmp_path / "out", add_special="qz", weights=True)
    ((_, table),) = safetensors.deserialize((tmp_path / "out/model.safetensors").read_bytes())
    assert (table["dtype"], table["shape"]) == ("BF16", [SIZE + 1, 3])
    assert table["data"] == bits.tobytes() + np.uint16([0x3F80, 0x3F82, 0xBF80]).tobytes()


@pytest.mark.parametrize(("rows", "grown"), [(SIZE, SIZE + 2), (SIZE + 1, SIZE + 2), (464, 464)])
def test_new_tokens_take_the_padding_first(tmp_path, rows, grown):
    before = tensors(LLAMA, rows)
    source, out = write_model(tmp_path / "in", before, rows), tmp_path / "out"
    lodestar.edit(source, out, add_special=["<a>", "<b>"], weights=True)
    old, new = before["lm_head.weight"], load_file(out / "model.safetensors")["lm_head.weight"]
    assert len(new) == read_json(out / "config.json")["vocab_size"] == grown
    assert new[:SIZE].tobytes() + new[SIZE + 2 :].tobytes() == (
        old[:SIZE].tobytes() + old[SIZE + 2 :].tobytes()
    )
    assert np.allclose(new[SIZE + 1], old[oracle(source).encode("<b>").ids].mean(0), atol=1e-6)


@pytest.mark.parametrize("shape", ["gpt2", "llama2", "llama3", "clip"])
def test_learned_tokens_are_spelt_by_the_old_ones(tmp_path, shape):
    old = tokenizers.Tokenizer.from_file(str(FIXTURES / f"{shape}.json"))
    before = tensors(LLAMA, old.get_vocab_size())
    source = write_model(tmp_path / "in", before, old.get_vocab_size(), shape)
    report = lodestar.edit(source, out := tmp_path / "out", extend_on=CORPUS, weights=True)
    spelt = read_spellings(out / "id_map.json")
    assert spelt == report.spellings
    assert sorted(spelt) == list(range(old.get_vocab_size(), oracle(out).get_vocab_size()))
    for text in CORPUS:
        ids = oracle(out).encode(text).ids
        assert [part for at in ids for part in spelt.get(at, [at])] == old.encode(text).ids
    table = load_file(out / "model.safetensors")["lm_head.weight"]
    for at, parts in spelt.items():
        assert np.allclose(table[at], before["lm_head.weight"][parts].mean(0), atol=1e-6)


def test_an_added_token_that_had_no_row_gets_the_mean_of_all(tmp_path):
    before = tensors(LLAMA)
    source = write_model(tmp_path / "in", before)
    (source / "added_tokens.json").write_text(json.dumps({"<pad>": SIZE}))
    lodestar.edit(source, tmp_path / "out", add_special="<a>", weights=True)
    table = load_file(tmp_path / "out/model.safetensors")["lm_head.weight"]
    assert len(table) == SIZE + 2
    assert np.allclose(table[SIZE], before["lm_head.weight"].mean(0), atol=1e-6)


@pytest.mark.parametrize(
    "config",
    [
        {"model_type": "whisper"},
        {"text_config": {"model_type": "clip_text_model", "eos_token_id": 2}},
        {"text_config": {"model_type": "owlvit_text_model"}},
    ],
)
@pytest.mark.parametrize(
    "asked", [{"add": "zygzag", "add_special": "<a>"}, {"extend_on": CORPUS, "prune_to": CORPUS}]
)
def test_new_tokens_go_before_the_ids_that_a_model_takes_to_be_last(tmp_path, config, asked):
    before, out = tensors(LLAMA), tmp_path / "out"
    source = write_model(tmp_path / "in", before, decoder_start_token_id=SIZE - 1, **config)
    with pytest.raises(ValueError, match="Pass --weights"):
        lodestar.edit(source, out, extend_on=unread())
    report = lodestar.edit(source, out, weights=True, **asked)
    last = oracle(out).get_vocab_size() - 1
    assert report.added.items() <= oracle(out).get_vocab().items()
    assert oracle(out).encode("<|endoftext|>").ids == [last]
    assert read_json(out / "config.json")["decoder_start_token_id"] == last
    old, new = before["lm_head.weight"], load_file(out / "model.safetensors")["lm_head.weight"]
    assert new[list(report.id_map.values())].tobytes() == old[list(report.id_map)].tobytes()
    assert np.allclose(new[last - 1], old[report.spellings[last - 1]].mean(0), atol=1e-6)


@pytest.mark.parametrize(
    ("config", "output"),
    [({"model_type": "clip_text_model", "eos_token_id": 456}, "out"), ({}, "alone.json")],
)
def test_new_tokens_follow_the_old_where_no_model_minds(tmp_path, config, output):
    source = write_model(tmp_path / "in", {}, **{"model_type": "whisper"} | config)
    assert lodestar.edit(source, tmp_path / output, add_special="<a>").added == {"<a>": SIZE}


def test_timestamps_without_tokens_are_not_taken_for_padding(tmp_path):
    source = write_model(tmp_path / "in", tensors(LLAMA, 464), 464, model_type="whisper")
    with pytest.raises(ValueError, match="timestamps, ids 457 to 463, have no tokens"):
        lodestar.edit(source, tmp_path / "out", prune_to=unread(), weights=True)


@pytest.mark.parametrize(("kind", "stays"), [("xlm-roberta", True), ("bert", False)])
def test_a_pad_id_that_positions_count_from_stays(tmp_path, kind, stays):
    source = write_model(tmp_path / "in", tensors(LLAMA), model_type=kind, pad_token_id=400)
    report = lodestar.edit(source, tmp_path / "out", prune_to=CORPUS, weights=True)
    assert report.removed
    assert (read_json(tmp_path / "out/config.json")["pad_token_id"] == 400) == stays
    if stays:
        with pytest.raises(ValueError, match="counts positions from its pad id"):
            lodestar.edit(source, tmp_path / "small", prune_to=unread(), size=300)


def sharded(folder, arrays):
    (write_model(folder, {}) / "model.safetensors").unlink()
    places = {name: f"model-{at}.safetensors" for at, name in enumerate(arrays)}
    for name, file in places.items():
        save_file({name: arrays[name]}, folder / file)
    index = {"metadata": totals(arrays), "weight_map": places}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    return places


def totals(arrays):
    count = sum(each.size for each in arrays.values())
    return {"total_parameters": count, "total_size": 4 * count}


def test_the_command_writes_shards_their_index_and_the_files_that_run_them(tmp_path):
    source, out = tmp_path / "in", tmp_path / "out"
    places = sharded(source, tensors(MODELS["untied"]))
    (source / "1_Pooling").mkdir()
    copied = {"modules.json": '[{"path": "1_Pooling"}]', "1_Pooling/config.json": "{}", "m.py": ""}
    for name, text in (copied | {"pytorch_model.bin": "old"}).items():
        (source / name).write_text(text)
    arguments = ["edit", str(source), "-o", str(out), "-n", "300", "--weights"]
    assert "not copied: pytorch_model.bin" in CliRunner().invoke(build(["edit"]), arguments).stdout
    after = {name: load_file(out / file)[name] for name, file in places.items()}
    assert [len(after[name]) for name in LLAMA] == [300, 300]
    index = read_json(out / "model.safetensors.index.json")
    assert index == {"metadata": totals(after), "weight_map": places}
    for name in (*copied, "model-2.safetensors"):
        assert (out / name).read_bytes() == (source / name).read_bytes()
    assert not (out / "pytorch_model.bin").exists()


def test_a_renaming_copies_weights_that_could_not_be_resized(tmp_path):
    source = write_model(tmp_path / "in", {"odd": np.zeros(SIZE, np.int8)})
    lodestar.edit(source, tmp_path / "out", rename={"<|endoftext|>": "<end>"}, weights=True)
    name = "model.safetensors"
    assert (tmp_path / "out" / name).read_bytes() == (source / name).read_bytes()


@pytest.mark.parametrize(
    ("arrays", "rows", "message"),
    [
        (tensors(LLAMA | {"wpe.weight": (V, WIDTH)}), SIZE, "wpe.weight.* a table of positions"),
        (tensors(LLAMA | {"layers.0.output.weight": (WIDTH, V)}), SIZE, "may be another size"),
        (tensors({"wte.weight": (V, V)}), SIZE, "may be another size"),
        (tensors({"table": (V, WIDTH)}), SIZE, "no tensor has a name"),
        (tensors(LLAMA, dtype=np.int8), SIZE, "quantized, as I8"),
        (tensors(LLAMA) | {"lm_head.qweight": np.zeros((3, 57), np.int32)}, SIZE, "quantized"),
        (tensors(LLAMA | {"lm_head.weight": (500, WIDTH)}), SIZE, "not over one of 457"),
        (tensors(LLAMA, 464), SIZE, "vocab_size in config.json is 457"),
        (tensors(LLAMA), None, "vocab_size in config.json is left out"),
        (tensors(LLAMA, 400), 400, "the tokenizer's model needs"),
    ],
)
def test_tensors_that_cannot_be_identified_are_refused_before_the_work(
    tmp_path, arrays, rows, message
):
    source = write_model(tmp_path / "in", arrays, rows)
    with pytest.raises(ValueError, match=message):
        lodestar.edit(source, tmp_path / "out", prune_to=unread(), weights=True)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("pytorch_model.bin", b"", "only pytorch_model.bin"),
        ("model.safetensors", b"", "header is missing"),
        ("model.safetensors", save(tensors(LLAMA))[:20], "header is missing or cut short"),
        ("model.safetensors", save(tensors(LLAMA)).replace(b"{", b"?", 1), "no JSON object"),
        ("model.safetensors", save(tensors(LLAMA)).replace(b"shape", b"shale"), "no type, shape"),
        ("model.safetensors", save(tensors(LLAMA))[:-1], "bytes where its header says"),
        ("model.safetensors", b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        ("model.safetensors.index.json", b"[]", "weight_map"),
        ("model.safetensors.index.json", b'{"weight_map": {"a": "b.safetensors"}}', "no shard"),
        ("model.safetensors.index.json", b'{"weight_map": {"a": "../x.safetensors"}}', "no shard"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_weights_that_cannot_be_read_are_named(tmp_path, name, data, message):
    source = write_model(tmp_path / "in", tensors(LLAMA))
    (source / "model.safetensors").rename(tmp_path / "x.safetensors")
    (source / name).write_bytes(data)
    with pytest.raises((ValueError, FileNotFoundError), match=message):
        lodestar.edit(source, tmp_path / "out", prune_to=unread(), weights=True)


def test_weights_need_a_model_and_a_folder(tmp_path):
    with pytest.raises(ValueError, match="a whole model"):
        lodestar.edit("builtin:demo", tmp_path / "out", size=300, weights=True)
    with pytest.raises(ValueError, match="needs a folder"):
        lodestar.edit("builtin:demo", tmp_path / "out.json", size=300, weights=True)


def test_no_stale_weights_stay_beside_a_new_vocabulary(tmp_path):
    source, out = (write_model(tmp_path / name, tensors(LLAMA)) for name in ("in", "out"))
    for output in (out, out / "tokenizer.json"):
        with pytest.raises(FileExistsError, match="pass --weights"):
            lodestar.edit(source, output, size=300, overwrite=True)
    lodestar.edit(source, out, size=300, overwrite=True, weights=True)
    assert len(load_file(out / "model.safetensors")["lm_head.weight"]) == 300
    (out / "pytorch_model.bin").touch()
    with pytest.raises(FileExistsError, match=r"holds pytorch_model\.bin"):
        lodestar.edit(source, out, size=310, overwrite=True, weights=True)
    assert oracle(out).get_vocab_size() == 300


@pytest.mark.parametrize("exists", [False, True])
def test_a_failure_among_the_weights_leaves_the_output_as_it_was(tmp_path, exists):
    source, out = write_model(tmp_path / "in", tensors(MODELS["tied"])), tmp_path / "out"
    if exists:
        write_model(out, tensors(LLAMA))
    before = {path: path.read_bytes() for path in out.glob("*")}

    def corpus():
        (source / "model.safetensors").write_bytes(b"")
        yield from CORPUS

    with pytest.raises(ValueError, match="cut short"):
        lodestar.edit(source, out, prune_to=corpus(), overwrite=True, weights=True)
    assert ({path: path.read_bytes() for path in out.glob("*")}, out.exists()) == (before, exists)


def test_memory_follows_one_tensor(tmp_path):
    table = np.zeros((SIZE, 2**14), np.float32)
    names = (*LLAMA, "decoder.embed_tokens.weight")
    source = write_model(tmp_path / "in", dict.fromkeys(names, table) | {"x": np.zeros(2**23)})
    lodestar.edit(source, tmp_path / "warm", add_special="<a>")
    tracemalloc.start()
    lodestar.edit(source, tmp_path / "out", add_special="<a>", weights=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * table.nbytes


def test_weights_are_not_written_without_the_config_that_would_change_the_ids(tmp_path):
    keys = gguf_keys("llama3")
    rows = len(keys["tokens"])
    source = write_model(tmp_path / "in", tensors(LLAMA, rows), rows, model_type="qwen2")
    (source / "tokenizer.json").unlink()
    write_gguf(source / "a.gguf", model="gpt2", pre="llama3", bos_token_id=7, **keys)
    asked = {"add_special": "<q>", "weights": True}
    with pytest.raises(ValueError, match="--ignore-auto-class"):
        lodestar.edit(source, tmp_path / "out", **asked)
    assert not (tmp_path / "out").exists()
    lodestar.edit(source, tmp_path / "out", ignore_auto_class=True, **asked)
    assert len(load_file(tmp_path / "out/model.safetensors")["lm_head.weight"]) > rows
