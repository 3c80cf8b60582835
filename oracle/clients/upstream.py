"""Run the tests of transformers and of `tokenizers`, with and without lodestar, and compare.

Run as `python -m oracle.clients.upstream [SUITE ...]`; a suite is `bindings` or a family. The tests
come from PyPI's source distributions, and run offline on the checkpoints of `--data`. It exits with
1 if a test passes without lodestar and not with it, unless `EXPLAINED` says why.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
from collections import Counter
from importlib.metadata import version
from pathlib import Path
from urllib.parse import urljoin
from urllib.request import urlopen, urlretrieve
from xml.etree import ElementTree

from bench.measuring import SHARED, header, row

ROOT = Path(__file__).resolve().parents[2]
FAMILIES = {
    "bert-base-uncased": "BertTokenizer",
    "t5-small": "T5Tokenizer",
    "gpt2": "GPT2Tokenizer",
    "roberta-base": "RobertaTokenizer",
    "clip": "CLIPTokenizer",
    "mistral-v0.1": "LlamaTokenizer",
    "xlnet": "XLNetTokenizer",
    "mpt": "GPTNeoXTokenizer",
    "phi-3": "TokenizersBackend",
    "whisper-large-v3": "WhisperTokenizer",
}
BINDINGS = ["tokenizer", "encoding", "decoders", "processors"]
EXPLAINED = {
    "TestTokenizer.test_multiprocessing_with_parallelism": "it expects a forked child to deadlock",
}
FAMILY_TESTS = """
import unittest
import transformers
from . import test_tokenization_common as common, test_tokenizers_backend_mixin as backend

class Family:
    tokenizer_class = transformers.{kind}
    from_pretrained_id = {folder!r}

class TestCommon(Family, common.TokenizerTesterMixin, unittest.TestCase):
    pass

class TestBackend(Family, backend.TokenizersBackendTesterMixin, unittest.TestCase):
    pass
"""


def source_of(package, work):
    """The unpacked source distribution of an installed package."""
    name = f"{package}-{version(package)}"
    if not (work / name).is_dir():
        index = f"https://pypi.org/simple/{package}/"
        with urlopen(index) as page:
            link = re.search(
                rf'href="([^"]*{re.escape(name)}\.tar\.gz[^"]*)"', page.read().decode()
            )
        with tarfile.open(urlretrieve(urljoin(index, link[1]), work / f"{name}.tar.gz")[0]) as tar:
            tar.extractall(work, [m for m in tar if "/tests/" in m.name], filter="data")
    return work / name


def family_suite(name, data, work):
    """The folder to run in, and the files to run: the two mixins, bound to one checkpoint."""
    tests, folder = source_of("transformers", work) / "tests", work / "checkpoints" / name
    shutil.copytree(
        data / "checkpoints" / name, folder, dirs_exist_ok=True, copy_function=shutil.copyfile
    )
    folder.chmod(0o755)
    config = folder / "tokenizer_config.json"
    stated = json.loads(config.read_bytes()) if config.exists() else {}
    config.write_text(json.dumps(stated | {"tokenizer_class": FAMILIES[name]}))
    (tests / "fixtures").mkdir(exist_ok=True)
    shutil.copy(ROOT / "oracle" / "text.txt", tests / "fixtures" / "sample_text.txt")
    (tests / "__init__.py").touch()
    module = tests / f"test_family_{re.sub('[-.]', '_', name)}.py"
    module.write_text(FAMILY_TESTS.format(kind=FAMILIES[name], folder=str(folder)))
    return tests.parent, [module]


def bindings_suite(work):
    folder = source_of("tokenizers", work) / "bindings" / "python"
    return folder, [folder / "tests" / "bindings" / f"test_{name}.py" for name in BINDINGS]


def outcomes(folder, files, report, data, on_lodestar):
    """Each test's outcome, by its name."""
    report.unlink(missing_ok=True)
    command = [sys.executable, "-m", "pytest", "-q", "-c", os.devnull, "--rootdir", folder]
    command += ["-p", "oracle.clients.upstream_plugin", "-p", "no:cacheprovider"]
    command += ["--junitxml", report, "--checkpoints", data / "checkpoints", *files]
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "PYTHONPATH": str(ROOT)}
    with report.with_suffix(".log").open("w") as log:
        command += ["--on-lodestar"] * on_lodestar
        subprocess.run(command, cwd=folder, env=environment, stdout=log, stderr=log, check=False)
    found = {}
    for case in ElementTree.parse(report).iter("testcase"):
        kinds = {child.tag for child in case}
        outcome = "failed" if kinds & {"failure", "error"} else "passed"
        name = f"{case.get('classname').rpartition('.')[2]}.{case.get('name')}"
        if found.get(name) != "failed":
            found[name] = "skipped" if kinds == {"skipped"} else outcome
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", default=["bindings", *FAMILIES])
    parser.add_argument("--data", type=Path, default=SHARED)
    parser.add_argument("--work", type=Path, default=ROOT / "build" / "upstream")
    given = parser.parse_args()
    data, work = given.data.resolve(), given.work.resolve()
    work.mkdir(parents=True, exist_ok=True)
    unexplained = 0
    header("suite", "tests", "skipped", "pass without", "pass with", "differences")
    for name in given.suites:
        suite = bindings_suite(work) if name == "bindings" else family_suite(name, data, work)
        without, under = (
            outcomes(*suite, work / f"{name}-{side}.xml", data, side == "with")
            for side in ("without", "with")
        )
        differing = [test for test in without if without[test] != under.get(test)]
        counts = Counter(without.values()), Counter(under.values())
        passed = [count["passed"] for count in counts]
        row(name, len(without), counts[0]["skipped"], *passed, " ".join(differing))
        unexplained += len(set(differing) - EXPLAINED.keys()) + (not passed[0])
    sys.exit(bool(unexplained))


if __name__ == "__main__":
    main()
