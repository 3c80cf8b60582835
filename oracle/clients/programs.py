"""Run real programs with and without lodestar, and compare all that they give.

Run as `python -m oracle.clients.programs`, with the packages of requirements.txt. Of the servers,
only the tokenizers and detokenizers run, so no GPU is needed. lodestar comes in through each
server's own plugin loader. It exits with 1 if any result differs.
"""

import argparse
import hashlib
import os
import pickle
import random
import sys
import warnings
from array import array
from importlib import import_module
from itertools import product
from pathlib import Path

import lodestar
from bench.measuring import SHARED, header, row

CHECKPOINTS = ["gpt2", "mistral-v0.1", "phi-3", "t5-small", "bert-base-uncased", "roberta-base"]
CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS = ["The North star, 446 light-years away.", "  naïve 北極星 🌟 ශ්‍රී\n\tx", "a </s><s> b  ."]
SCHEMA = '{"type": "object", "properties": {"a": {"type": "string"}}, "required": ["a"]}'
ANSWER = '{"a": "north 🌟"}'
seen = []  # Every tokenizer that a program made.


def replies(tokenizer):
    """Ids of texts, and of a model that samples at random, past the vocabulary too."""
    draw = random.Random(0)
    wild = [[draw.randrange(most) for _ in range(200)] for most in (300, len(tokenizer) + 500)]
    return [*(tokenizer.encode(text) for text in TEXTS), *wild]


def vllm_tokenizer(source):
    from vllm.tokenizers.hf import CachedHfTokenizer, maybe_make_thread_pool

    seen.append(maybe_make_thread_pool(CachedHfTokenizer.from_pretrained(source)))
    return seen[-1]


def vllm_streams(tokenizer):
    from vllm import SamplingParams
    from vllm.v1.engine import EngineCoreRequest
    from vllm.v1.engine.detokenizer import IncrementalDetokenizer

    streams = []
    for ids, skip, spaces in product(replies(tokenizer), (True, False), (True, False)):
        sampling = SamplingParams(
            skip_special_tokens=skip, spaces_between_special_tokens=spaces, stop=["years"]
        )
        prompt = tokenizer.encode("Say it:")
        request = EngineCoreRequest("0", prompt, None, sampling, None, 0.0, None, None, None)
        detokenizer = IncrementalDetokenizer.from_new_request(tokenizer, request)
        streams.append(
            [
                (detokenizer.update([each], False), detokenizer.get_next_output_text(False, True))
                for each in ids
            ]
        )
    assert any(piece for stream in streams for _, piece in stream), "nothing was streamed"
    return streams


def vllm(sources):
    results = []
    for tokenizer in map(vllm_tokenizer, sources):
        seen.append(pickle.loads(pickle.dumps(tokenizer)))
        results += [vllm_streams(tokenizer), seen[-1](TEXTS, truncation=True, max_length=9).data]
        if tokenizer.chat_template:
            chat = tokenizer.apply_chat_template([{"role": "user", "content": TEXTS[1]}])
            results.append(chat["input_ids"])
    return results


def vllm_streams_of(load):
    def streams(sources):
        seen.extend(map(load, sources))
        return list(map(vllm_streams, seen))

    return streams


def sglang_stream(manager, ids, skip):
    from sglang.srt.managers.incremental_detokenize import DetokenizeHeader, DetokenizeState

    head = DetokenizeHeader(
        prompt_tail_ids=array("q", manager.tokenizer.encode("Say it:")),
        skip_special_tokens=skip,
        spaces_between_special_tokens=True,
        no_stop_trim=False,
        http_worker_ipc=None,
    )
    state = DetokenizeState.from_header(header=head, vocab_size=None)
    going_on = {"finished_reason": None, "trim_matched_stop": manager.trim_matched_stop}
    for count, each in enumerate(ids, 1):
        state.append_row(
            rid="0", output_ids=[each], completion_tokens=count, is_beam=False, vocab_size=None
        )
        windows = list(state.decode_inputs(**going_on))
        read, around = manager._grouped_batch_decode(windows, [skip] * 2, [True] * 2)
        yield state.step(read_text=read, surr_text=around, **going_on)


def sglang(sources):
    from sglang.srt.hf_transformers import get_tokenizer
    from sglang.srt.managers.detokenizer_manager import DetokenizerManager

    results = []
    manager = object.__new__(DetokenizerManager)  # Its `__init__` would open sockets.
    for source in sources:
        manager.tokenizer = get_tokenizer(source)
        seen.append(manager.tokenizer)
        for ids, skip in product(replies(manager.tokenizer), (True, False)):
            results += [ids, list(sglang_stream(manager, ids, skip))]
    return results


def grammars(sources):
    """The tokens that xgrammar and llguidance allow at each step of an answer."""
    import llguidance.hf
    import xgrammar

    masks = []
    for tokenizer in map(vllm_tokenizer, [*sources[:2], CHAT_MODEL]):
        info = xgrammar.TokenizerInfo.from_huggingface(tokenizer)
        first = xgrammar.GrammarMatcher(xgrammar.GrammarCompiler(info).compile_json_schema(SCHEMA))
        vocabulary = llguidance.hf.from_tokenizer(tokenizer)
        grammar = llguidance.LLMatcher.grammar_from_json_schema(SCHEMA)
        second = llguidance.LLMatcher(vocabulary, grammar, log_level=0)
        mask = xgrammar.allocate_token_bitmask(1, info.vocab_size)
        for each in vocabulary.tokenize_str(ANSWER):
            first.fill_next_token_bitmask(mask)
            masks.append(hashlib.sha256(mask.numpy().tobytes() + second.compute_bitmask()).digest())
            assert first.accept_token(each) and second.consume_token(each)
    return masks


def sentence_transformers(_):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import StaticEmbedding

    model = SentenceTransformer(EMBEDDER, device="cpu")
    seen.append(model.tokenizer)
    static = StaticEmbedding(model.tokenizer.backend_tokenizer, embedding_dim=4)
    ids = static.preprocess(TEXTS)["input_ids"].tolist()
    return [model.encode([*TEXTS, TEXTS[0] * 99]).tolist(), ids]


def datasets_map(sources):
    import datasets
    from transformers import AutoTokenizer

    seen.append(tokenizer := AutoTokenizer.from_pretrained(sources[0]))
    rows = datasets.Dataset.from_dict({"text": TEXTS * 99})
    options = {"truncation": True, "max_length": 9, "return_offsets_mapping": True}
    mapped = rows.map(lambda rows: tokenizer(rows["text"], **options), batched=True, num_proc=2)
    return mapped.to_dict()


def plugins_of(module, loader, flag):
    def load():
        plugins = import_module(module)
        setattr(plugins, flag, False)  # A server loads them once in each process.
        getattr(plugins, loader)()

    return load


def run(program, sources, is_on_lodestar):
    seen.clear()
    results = program(sources)
    kinds = {type(each.backend_tokenizer).__module__.startswith("lodestar") for each in seen}
    assert kinds == {is_on_lodestar}, f"lodestar is {'not ' * is_on_lodestar}in use"
    lodestar.unpatch()
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=SHARED)
    data = parser.parse_args().data
    os.environ |= {"VLLM_NO_USAGE_STATS": "1", "DO_NOT_TRACK": "1"}
    warnings.filterwarnings("error", "lodestar leaves")
    from transformers import AutoTokenizer

    sources = [*(str(data / "checkpoints" / name) for name in CHECKPOINTS), CHAT_MODEL]
    in_vllm = plugins_of("vllm.plugins", "load_general_plugins", "plugins_loaded")
    in_sglang = plugins_of("sglang.srt.plugins", "load_plugins", "_plugins_loaded")
    auto, one = map(vllm_streams_of, (AutoTokenizer.from_pretrained, lodestar.to_transformers))
    verdicts = {
        "vLLM, with `to_transformers`": run(auto, sources, False) == run(one, sources, True)
    }
    for name, program, start in [
        ("vLLM", vllm, in_vllm),
        ("xgrammar and llguidance", grammars, in_vllm),
        ("sentence-transformers", sentence_transformers, in_vllm),
        ("datasets.map", datasets_map, in_vllm),
        ("SGLang", sglang, in_sglang),
    ]:
        results = []
        for switch in "01":
            os.environ["LODESTAR"] = switch
            start()
            results.append(run(program, sources, switch == "1"))
        verdicts[name] = results[0] == results[1]
    header("program", "results")
    for name, is_equal in verdicts.items():
        row(name, "equal" if is_equal else "DIFFERENT")
    sys.exit(not all(verdicts.values()))


if __name__ == "__main__":
    main()
