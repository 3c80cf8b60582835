# Needs Python 3.11 or later, and for the kernel a C++20 compiler. Everything else is installed here.
PYTHON ?= python3
UV := .tools/bin/uv
BIN := .venv/bin
PEERS := build/peers
CLIENTS := build/clients
TORCH := build/torch
# The two oracles cannot share an environment. The tests look for the second one here.
SECOND := build/tokenizers-1
LOWEST := build/lowest
# The S3 server of the tests. Without micromamba, those that need it are skipped.
SEAWEEDFS := $(if $(shell command -v micromamba),build/seaweedfs/bin/weed)
# The tests of whatever leans on a dependency.
LOWEST_TESTS := tests/_util tests/adapters/test_ray.py tests/checkpoint/test_hub.py \
	tests/cli/test_application.py tests/cli/test_compare.py tests/cli/test_pack.py \
	$(filter-out %/test_sources.py,$(wildcard tests/corpus/test_*.py)) \
	tests/formats/test_sentencepiece.py tests/oniguruma/test_against_oracle.py \
	tests/oniguruma/test_limits.py tests/packing tests/tokenizer/test_tokenizer.py tests/web
LOWEST_TESTS_WITH_TRANSFORMERS := tests/adapters/transformers tests/audit/test_rules.py tests/chat \
	tests/corpus/test_sources.py
ARM := build/arm
TOOLCHAIN := build/toolchain
# What another processor, compiler or Python could change, and the packages that these tests need.
KERNEL_TESTS ?= tests/native tests/parity/test_frozen.py tests/train/test_twins.py \
	tests/train/test_trainers.py::test_bpe_gives_the_oracles_frozen_vocabulary_and_merges
KERNEL_TEST_TOOLS := hypothesis protobuf psutil pytest sentencepiece tokenizers==0.23.3
# These two need caps on memory and time. qemu ignores the first, and is too slow for the second.
NOT_EMULATED := --deselect tests/native/test_hostile.py::test_ids_are_right_after_memory_runs_out \
	--deselect tests/native/test_hostile.py::test_merges_that_are_chosen_to_collide
STRICT := -DCMAKE_COMPILE_WARNING_AS_ERROR=ON
JOBS ?= $(shell nproc)
MODEL ?=
DATA ?= ../shared

.PHONY: demo test lint install bench parity clients weights lowest toolchain arm arm-quick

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

install: $(UV) $(SECOND)/installed $(SEAWEEDFS)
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
		--editable . gguf hypothesis jsonschema psutil pytest pyyaml safetensors selenium tiktoken
	$(LOWEST)/bin/python -m pytest -q $(LOWEST_TESTS)
	$(UV) pip install --quiet --python $(LOWEST) --upgrade-package numpy \
		$$(grep ^transformers $(LOWEST)/pins.txt) datasets
	$(LOWEST)/bin/python -m pytest -q $(LOWEST_TESTS_WITH_TRANSFORMERS)

# The kernel on another Python or compiler: make toolchain PYTHON=python3.14 CXX=clang++
toolchain: $(UV)
	$(UV) venv --quiet --clear --no-project --python $(PYTHON) $(TOOLCHAIN)
	CXX="$(CXX)" CMAKE_ARGS=$(STRICT) SKBUILD_WHEEL_CMAKE=true $(UV) pip install --quiet \
		--python $(TOOLCHAIN) --no-compile-bytecode --reinstall-package lodestar-tokenizers \
		--editable . $(KERNEL_TEST_TOOLS)
	$(TOOLCHAIN)/bin/python -c "import lodestar.native._kernel, lodestar.native._train"
	$(TOOLCHAIN)/bin/python -m pytest -q $(KERNEL_TESTS)

# The kernel for 64-bit ARM, emulated. Needs Debian, with cmake, g++-aarch64-linux-gnu and qemu-user.
# The modules' names hold their processor, so they can lie beside this machine's own.
arm: $(ARM)/installed
	cmake -S . -B $(ARM)/kernel --log-level=WARNING $(STRICT) -DCMAKE_BUILD_TYPE=Release \
		-DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
		-DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ -DCMAKE_FIND_ROOT_PATH="$(CURDIR)/$(ARM)/root" \
		-DCMAKE_CXX_FLAGS="-idirafter $(CURDIR)/$(ARM)/root/usr/include" \
		-DPython_EXECUTABLE="$(CURDIR)/$(ARM)/python" \
		-Dnanobind_DIR="$(CURDIR)/$(ARM)/packages/nanobind/cmake"
	cmake --build $(ARM)/kernel --parallel $(JOBS) -- --quiet
	cmake --install $(ARM)/kernel --prefix .
	$(ARM)/python -c "import lodestar.native._kernel, lodestar.native._train"
	$(ARM)/python -m pytest -q $(NOT_EMULATED) $(KERNEL_TESTS)

# For CI: each use of NEON, the frozen outputs of our own tokenizers, and the trainers' arithmetic.
arm-quick: KERNEL_TESTS += -k "published_patterns or across_a_block or full_buckets or each_width \
	or unjoined_characters or characters_that_change \
	or edges_of_each_way or (own_tokenizer and kernel) or lattices or whole_trainers"
arm-quick: arm

bench: install $(PEERS)/installed
	$(BIN)/python -m bench.encode.run --data "$(DATA)" --peers-python $(PEERS)/bin/python
	$(BIN)/python -m bench.encode.worst_cases --data "$(DATA)"
	$(BIN)/python -m bench.everyday --data "$(DATA)"
	$(BIN)/python -m bench.chat --data "$(DATA)"
	$(BIN)/python -m bench.patched --data "$(DATA)"
	$(BIN)/python -m bench.load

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

# Real models, edited with their weights and run in torch.
weights: install
	$(UV) venv --quiet --allow-existing --python $(BIN)/python $(TORCH)
	$(UV) pip install --quiet --python $(TORCH) --constraints oracle/clients/requirements.txt torch transformers
	$(TORCH)/bin/python -m oracle.clients.weights --lodestar $(BIN)/lodestar --data "$(DATA)"

$(ARM)/installed: tests/support/arm-python.sh uv.lock | $(UV)
	rm -rf $(ARM)
	$< $(ARM)
	$(UV) export --quiet --frozen --no-emit-project --no-hashes --output-file $(ARM)/pins.txt
	$(UV) pip install --quiet --python $(ARM)/python --target $(ARM)/packages --no-compile-bytecode \
		--constraints $(ARM)/pins.txt -r pyproject.toml 'nanobind<4' $(KERNEL_TEST_TOOLS)
	touch $@

$(PEERS)/installed: bench/peers.txt | $(UV)
	$(UV) venv --quiet --clear --python $(BIN)/python $(PEERS)
	$(UV) pip install --quiet --compile-bytecode --python $(PEERS) -r bench/peers.txt
	touch $@

build/seaweedfs/bin/weed:
	micromamba create --quiet --yes --prefix "$(CURDIR)/build/seaweedfs" -c conda-forge 'seaweedfs>=4.18'

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/python -m pip install --quiet 'uv>=0.13,<0.14'
