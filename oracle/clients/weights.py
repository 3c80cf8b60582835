"""Edits real models with `--weights`, and runs the results in transformers and torch.

The edits are made by the `lodestar` command, whose environment needs no torch. `make weights`.
"""

import argparse
import gzip
import json
import subprocess
import sys
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
import transformers

MODELS = {
    "HuggingFaceTB/SmolLM2-135M-Instruct": transformers.AutoModelForCausalLM,
    "distilbert/distilgpt2": transformers.AutoModelForCausalLM,
    "google-bert/bert-base-uncased": transformers.AutoModelForMaskedLM,
    "google/flan-t5-small": transformers.AutoModelForSeq2SeqLM,
}
TEXT = "The keeper trimmed the lamp at dusk, and the ships came home."
TAMIL = "தமிழ் மொழியில் எழுதிய புத்தகங்கள்"
# Rows are equal bit for bit, but a product of another shape may be summed in another order.
TOLERANCE = 1e-3


class Loaded:
    """A checkpoint as transformers loads it, in float32, and its logits for the text."""

    def __init__(self, source, kind):
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(source)
        model, info = kind.from_pretrained(source, dtype=torch.float32, output_loading_info=True)
        self.missing = {*info["missing_keys"], *info["mismatched_keys"]}
        self.ids = self.tokenizer.encode(TEXT)
        ids = torch.tensor([self.ids])
        targets = {"decoder_input_ids": ids} if model.config.is_encoder_decoder else {}
        with torch.no_grad():
            self.logits = model(ids, **targets).logits[0]
            self.generated = []
            if model.can_generate():
                self.generated = model.generate(ids, max_new_tokens=6, do_sample=False)[0].tolist()
        self.embeddings = model.get_input_embeddings().weight.detach()


def checks(old, new, folder):
    """Each claim about an edited model, and whether it holds."""
    written = json.loads((folder / "id_map.json").read_bytes())
    moves = {int(before): after for before, after in written["id_map"].items()}
    before, after = list(moves), list(moves.values())
    yield "every tensor loads", new.missing == old.missing
    yield "every token has a row", len(new.tokenizer) <= len(new.embeddings)
    yield "the text keeps its tokens", new.ids == [moves.get(at) for at in old.ids]
    yield "kept rows are equal", torch.equal(new.embeddings[after], old.embeddings[before])
    gap = (new.logits[:, after] - old.logits[:, before]).abs().max().item()
    yield f"kept logits differ by {gap:.1g}", gap <= TOLERANCE
    if old.generated:
        yield "it generates the same", new.generated == [moves.get(at) for at in old.generated]
    if spelt := {int(at): parts for at, parts in written["spellings"].items()}:
        means = torch.stack([old.embeddings[parts].mean(0) for parts in spelt.values()])
        is_mean = torch.allclose(new.embeddings[list(spelt)], means, rtol=2**-8, atol=1e-6)
        yield f"{len(spelt):,} new rows are means", is_mean
    if "Tamil" in folder.name:
        theirs, ours = old.tokenizer.encode(TAMIL), new.tokenizer.encode(TAMIL)
        yield f"Tamil goes from {len(theirs)} tokens to {len(ours)}", 4 * len(ours) < len(theirs)
        ids = transformers.PreTrainedTokenizerFast(tokenizer_file=str(folder / "tokenizer.json"))
        yield "AutoTokenizer follows the file", ours == ids.encode(TAMIL)


def edits(old, data, scratch):
    """By name, the options of each edit. The corpus to prune to holds what the model generates."""
    corpus = scratch / "english.txt"
    with gzip.open(data / "corpora/english.txt.gz", "rt", encoding="utf-8") as file:
        lines = [TEXT, old.tokenizer.decode(old.generated), *islice(file, 2000)]
    corpus.write_text("\n".join(lines), encoding="utf-8")
    yield "pruned", ["--prune-to", corpus]
    yield "added to", ["--add", "lodestar", "--add-special", "<|tool|>"]
    if isinstance(old.tokenizer, transformers.GPT2Tokenizer):
        tamil = data / "corpora/tamil.txt.gz"
        yield "extended to Tamil", ["--extend-on", tamil, "--widen", "Tamil"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(MODELS), help="some of the known ones")
    parser.add_argument("--lodestar", default="lodestar", help="the command")
    parser.add_argument("--data", type=Path, default=Path("../shared"))
    given = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    failed = False
    for source in given.models:
        old = Loaded(source, MODELS[source])
        with TemporaryDirectory() as scratch:
            for name, options in edits(old, given.data, Path(scratch)):
                folder = Path(scratch, name)
                command = [given.lodestar, "edit", source, "-o", folder, "--weights", *options]
                subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
                new = Loaded(folder, MODELS[source])
                print(f"{source}, {name}: {len(old.embeddings):,} rows to {len(new.embeddings):,}")
                for claim, holds in checks(old, new, folder):
                    print(f"  {'ok    ' if holds else 'FAILED'} {claim}", flush=True)
                    failed |= not holds
    sys.exit(failed)


if __name__ == "__main__":
    main()
