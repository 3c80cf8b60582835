# Needs Python 3.11 or later, and for the kernel a C++20 compiler. Everything else is installed here.
PYTHON ?= python3
UV := .tools/bin/uv
BIN := .venv/bin
PEERS := build/peers
CLIENTS := build/clients
# The two oracles cannot share an environment. The tests look for the second one here.
SECOND := build/tokenizers-1
LOWEST := build/lowest
# The tests of whatever leans on a dependency.
LOWEST_TESTS := tests/_util tests/adapters/test_ray.py tests/audit/test_rules.py \
	tests/checkpoint/test_hub.py tests/cli/test_application.py tests/cli/test_compare.py \
	tests/cli/test_pack.py tests/corpus/test_reading.py tests/corpus/test_records.py \
	tests/corpus/test_text.py tests/formats/test_sentencepiece.py \
	tests/oniguruma/test_against_oracle.py tests/oniguruma/test_limits.py \
	tests/packing/test_reader.py tests/packing/test_writer.py tests/tokenizer/test_tokenizer.py tests/web
MODEL ?=
DATA ?= ../shared

.PHONY: demo test lint install bench parity clients lowest

demo: $(UV)
	$(UV) sync --quiet --frozen --inexact --no-dev $(if $(MODEL),--extra oracle)
	$(BIN)/python examples/demo.py $(if $(MODEL),"$$MODEL")

test: install
	$(BIN)/python -m pytest -q -n auto --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/clang-format --dry-run --Werror $$(find kernel examples -name '*.[ch]pp')
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(UV) $(SECOND)/installed
	$(UV) sync --quiet --locked --inexact --all-extras
	@# Only for its chat templates, which the tests read; its dependencies include PyTorch.
	$(UV) pip install --quiet --python $(BIN)/python --no-deps trl==1.20.0

# The long comparisons with the live oracle, which CI runs only a slice of.
parity: install
	$(BIN)/python -m oracle.random_pipelines
	$(BIN)/python -m oracle.random_pipelines --version 2.0
	$(BIN)/python -m oracle.proofs
	$(BIN)/python -m oracle.proofs --both --count 1000 --longest 5
	$(BIN)/python -m oracle.every_scalar
	$(BIN)/python -m oracle.full_parity
	$(BIN)/python -m oracle.full_parity --version 2.0

# Every dependency at its lower bound. transformers comes second, as it lifts some of the others.
lowest: $(UV)
	$(UV) venv --quiet --clear --no-project --python .tools/bin/python $(LOWEST)
	$(UV) pip compile --quiet --python $(LOWEST)/bin/python pyproject.toml --all-extras --no-deps \
		--resolution lowest-direct --no-annotate --no-header --output-file $(LOWEST)/pins.txt
	$(UV) pip install --quiet --python $(LOWEST) $$(grep -v ^transformers $(LOWEST)/pins.txt) \
		--editable . gguf hypothesis jsonschema psutil pytest pyyaml selenium tiktoken
	$(LOWEST)/bin/python -m pytest -q $(LOWEST_TESTS)
	$(UV) pip install --quiet --python $(LOWEST) --upgrade-package numpy \
		$$(grep ^transformers $(LOWEST)/pins.txt) datasets
	$(LOWEST)/bin/python -m pytest -q tests/adapters/transformers

bench: install $(PEERS)/installed
	$(BIN)/python -m bench.encode.run --data "$(DATA)" --peers-python $(PEERS)/bin/python
	$(BIN)/python -m bench.encode.worst_cases --data "$(DATA)"
	$(BIN)/python -m bench.everyday --data "$(DATA)"
	$(BIN)/python -m bench.chat --data "$(DATA)"
	$(BIN)/python -m bench.patched --data "$(DATA)"

$(SECOND)/installed: oracle/tokenizers-1.txt | $(UV)
	$(UV) venv --quiet --clear --no-project --python .tools/bin/python $(SECOND)
	$(UV) pip install --quiet --no-deps --python $(SECOND) -r $<
	touch $@

# Servers and other heavy programs, and the tests of transformers and tokenizers, on lodestar.
clients: install
	$(UV) venv --quiet --allow-existing --python $(BIN)/python $(CLIENTS)
	$(UV) pip install --quiet --python $(CLIENTS) -r oracle/clients/requirements.txt -e .
	$(UV) pip install --quiet --python $(CLIENTS) --no-deps sglang==1.0.1
	$(CLIENTS)/bin/python -m oracle.clients.programs --data "$(DATA)"
	$(UV) pip install --quiet --python $(BIN)/python parameterized pytest-asyncio
	$(BIN)/python -m oracle.clients.upstream --data "$(DATA)"

$(PEERS)/installed: bench/peers.txt | $(UV)
	$(UV) venv --quiet --clear --python $(BIN)/python $(PEERS)
	$(UV) pip install --quiet --compile-bytecode --python $(PEERS) -r bench/peers.txt
	touch $@

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/python -m pip install --quiet 'uv>=0.13,<0.14'
