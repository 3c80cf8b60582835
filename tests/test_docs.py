"""The manual is true: its examples run and print what it shows, and its links and lists hold.

A page's `python` and `console` blocks run in order, in one namespace and one scratch folder.
What a `python` block prints is the `text` block directly under it. A command that is shown with
no output need only succeed, and one that fails is followed by `echo $?`. `...` stands for any text.
"""

import dataclasses
import doctest
import os
import re
import shlex
import shutil
import subprocess
import sysconfig
import tomllib
import typing

import pytest
import typer.main
import yaml
from typer.testing import CliRunner

import lodestar
import lodestar.testing
from lodestar.cli import COMMANDS
from lodestar.cli.application import build
from tests.support.shapes import ROOT

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md")), *sorted(ROOT.glob("examples/*/*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)
EXAMPLE = re.compile(r"^```(python|console)\n(.*?)^```$(?:\n\n```text\n(.*?)^```$)?", re.M | re.S)


def read(page):
    return page.read_text(encoding="utf-8")


def prose(page):
    return FENCE.sub("", read(page))


def name(page):
    return page.relative_to(ROOT).as_posix()


def assert_shows(shown, printed):
    if not doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS):
        assert printed == shown


def run_command(line):
    """The exit code and the output. Only a line that needs a shell gets a process."""
    program, *arguments = shlex.split(line)
    if program == "lodestar" and not re.search(r"[|&;<>$*]", re.sub(r'"[^"$]*"', "", line)):
        done = CliRunner().invoke(build(COMMANDS, arguments), arguments, catch_exceptions=False)
        return done.exit_code, done.output
    done = subprocess.run(
        ["sh", "-c", line],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        timeout=120,
    )
    return done.returncode, done.stdout


def run_console(block):
    before, *entries = re.split(r"^\$ ", block, flags=re.M)
    assert not before, "a console block begins with a command"
    code, printed = 0, ""
    for entry in entries:
        line, _, shown = entry.partition("\n")
        if line == "echo $?":
            code, printed = 0, f"{code}\n"
        else:
            assert code == 0, printed
            code, printed = run_command(line)
        if shown:
            assert_shows(shown, printed)
    assert code == 0, printed


@pytest.fixture
def run_examples(tmp_path, monkeypatch, capsys):
    """Runs a page's text, in a scratch folder that has the checkout's `oracle/`."""
    (tmp_path / "oracle").symlink_to(ROOT / "oracle")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)

    def run(text, page="page"):
        namespace = {"__name__": "__main__"}
        for example in EXAMPLE.finditer(text):
            language, block, shown = example.groups("")
            if language == "console":
                run_console(block)
            else:
                lines_above = "\n" * text.count("\n", 0, example.start(2))
                exec(compile(lines_above + block, page, "exec"), namespace)
                assert_shows(shown, capsys.readouterr().out)

    return run


@pytest.mark.parametrize("page", [page for page in PAGES if EXAMPLE.search(read(page))], ids=name)
def test_examples_print_what_the_page_shows(page, run_examples):
    run_examples(read(page), page)


@pytest.mark.parametrize(
    "text",
    [
        "```python\nprint(1)\n```\n\n```text\n2\n```",
        "```python\nprint(1)\n```",
        "```console\n$ lodestar encode builtin:demo a\n0\n```",
        "```console\n$ lodestar encode ./absent.json a\n$ true\n```",
        "```console\n$ lodestar encode ./absent.json a\n$ echo $?\n1\n```",
        "```console\n$ true | false\n```",
    ],
)
def test_a_wrong_example_is_noticed(text, run_examples):
    with pytest.raises(AssertionError):
        run_examples(text)


HOOKS = {hook["id"]: hook for hook in yaml.safe_load(read(ROOT / ".pre-commit-hooks.yaml"))}


@pytest.mark.parametrize("hook", HOOKS)
def test_a_hook_as_the_manual_sets_it_up_stops_a_damaged_file(hook, tmp_path, monkeypatch):
    (config,) = [text for kind, text in FENCE.findall(read(DOCS / "pinning.md")) if kind == "yaml"]
    arguments = {each["id"]: each["args"] for each in yaml.safe_load(config)["repos"][0]["hooks"]}
    line = f"{HOOKS[hook]['entry']} {shlex.join(arguments[hook])}"
    monkeypatch.chdir(tmp_path)
    model = tmp_path / "model"
    model.mkdir()
    shutil.copy(ROOT / "oracle/frozen/llama2.json.gz", model / "frozen.json.gz")
    sound = read(ROOT / "oracle/tokenizers/llama2.json")
    damaged = sound.replace('"Prepend"', '"Prepend", "typo": 1')
    for text, passes in [(sound, True), (damaged, False)]:
        (model / "tokenizer.json").write_text(text, encoding="utf-8")
        code, printed = run_command(line)
        assert (code == 0) == passes, printed


@pytest.mark.parametrize("hook", HOOKS)
def test_a_hook_runs_for_every_kind_of_tokenizer_file(hook):
    watched = re.compile(HOOKS[hook]["files"])
    names = ["tekken.json", "OURS.JSON.GZ", "spiece.model", "merges.txt", "a.tiktoken", "a.gguf"]
    assert [each for each in [*names, "train.py"] if not watched.search(each)] == ["train.py"]


def links(page):
    """Each relative link, as a path and an anchor."""
    text = re.sub(r"`[^`\n]*`", "code", prose(page))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_resolve():
    broken = [
        (name(page), target.name, anchor)
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


@pytest.mark.parametrize(
    ("index", "pattern"), [("README.md", "*.md"), ("docs/decisions/README.md", "decisions/0*.md")]
)
def test_every_page_is_in_its_index(index, pattern):
    assert set(DOCS.glob(pattern)) - {target for target, _ in links(ROOT / index)} == set()


def first_column(page, heading):
    """The names in the first column of the tables under a heading."""
    (section,) = [part for part in prose(page).split("\n## ") if part.startswith(heading + "\n")]
    cells = re.findall(r"^\| (.+?) \|", section, re.M)
    return sorted(re.findall(r"`([\w-]+)[^`]*`", " ".join(cells)))


@pytest.mark.parametrize(
    "module", [lodestar, lodestar.train, lodestar.testing], ids=lambda module: module.__name__
)
def test_the_api_page_names_exactly_the_exports(module):
    assert first_column(DOCS / "api.md", f"`{module.__name__}`") == sorted(module.__all__)
    assert all(hasattr(module, export) for export in module.__all__)


@pytest.mark.parametrize("kind", [lodestar.Tokenizer, lodestar.Encoding])
def test_the_api_page_names_exactly_the_members(kind):
    members = [member for member in dir(kind) if not member.startswith("_") and member != "spec"]
    assert first_column(DOCS / "api.md", f"`{kind.__name__}`") == members


@pytest.mark.parametrize("job", ["verify", "diff", "explain", "edit"])
def test_a_page_names_every_field_of_its_report(job):
    report = typing.get_type_hints(getattr(lodestar, job))["return"]
    fields = {field.name for field in dataclasses.fields(report)}
    assert fields - set(re.findall(r"`(\w+)`", prose(DOCS / f"{job}.md"))) == set()


def options(command):
    """Each option of a command and of those under it, as the list of its spellings."""
    for inner in getattr(command, "commands", {}).values():
        yield from options(inner)
    yield from (each.opts for each in command.params if each.opts[0].startswith("-"))


def test_every_command_and_limit_is_listed():
    assert first_column(DOCS / "commands.md", "The commands") == sorted(COMMANDS)
    listed = set(re.findall(r"`(max_\w+)`", read(DOCS / "rules.md")))
    assert listed == {field.name for field in dataclasses.fields(lodestar.Limits)}


def test_every_flag_is_in_the_manual():
    text = " ".join(map(read, DOCS.glob("*.md")))
    keywords = {"--" + keyword.replace("_", "-") for keyword in re.findall(r"`(\w+)`", text)}
    words = {*re.findall(r"[\w-]+", text), *keywords}
    every = options(typer.main.get_command(build(COMMANDS)))
    assert [spellings for spellings in every if words.isdisjoint(spellings)] == []


def test_each_deliberate_difference_has_a_decision():
    rows = [row for row in read(DOCS / "equivalence.md").splitlines() if "| differs |" in row]
    assert rows
    assert [row for row in rows if "](decisions/" not in row] == []


def test_the_architecture_page_lists_the_packages_in_the_order_that_is_enforced():
    (contract,) = tomllib.loads(read(ROOT / "pyproject.toml"))["tool"]["importlinter"]["contracts"]
    cells = re.findall(r"^\| (`.+?) \|", read(DOCS / "architecture.md"), re.M)
    assert [*re.findall(r"\w+", " ".join(cells)), "__main__"] == contract["layers"][::-1]
