# Every target makes the virtual environment that it needs.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/$(if $(filter Windows_NT,$(OS)),Scripts,bin)

.PHONY: demo test test-slow test-web check-web test-oldest test-windows lint lint-cpp soak bench

demo: $(VENV)/.has-base
	$(BIN)/vgc demo $(ARGS)

test: $(VENV)/.has-dev
	$(BIN)/python -m pytest -q -n 4 -m "not slow" $(ARGS)

test-slow: $(VENV)/.has-dev
	$(BIN)/python -m pytest -q -n 4 -m "slow and not browser" $(ARGS)

# The page in a real browser. Tests skip without Node.js, Chromium, Emscripten or umockdev.
test-web: $(VENV)/.has-dev $(VENV)/.has-test-web
	$(BIN)/python -m pytest -q -m browser $(ARGS)

# tsc, ESLint, Prettier, and the tests of the page's protocols. It needs Node.js 20.19.
check-web: web/node_modules/.package-lock.json
	cd web && npm run --silent lint && npm run --silent test

web/node_modules/.package-lock.json: web/package-lock.json
	cd web && npm ci --ignore-scripts --no-audit --no-fund

# With the minimum version of each dependency that pyproject.toml declares, on Python 3.11.
test-oldest:
	$(MAKE) VENV=.venv-oldest .venv-oldest/.has-oldest test

# Under Wine, with a Windows Python that it keeps in .cache/wine.
test-windows:
	$(PYTHON) tests/wine pytest -q -n 4 $(ARGS)

lint: $(VENV)/.has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Other versions of clang-format break lines differently.
CLANG_FORMAT ?= clang-format-14
CLANG_TIDY ?= clang-tidy-14
lint-cpp:
	$(CLANG_FORMAT) --dry-run --Werror docs/examples/*.cpp \
		tests/cpp/*.cpp support/sdk/engine/* benchmarks/*.cpp \
		$(shell find cpp support tests/web tests/firmware_sim -name '*.?pp')
	$(CLANG_TIDY) --quiet cpp/examples/*.cpp support/files/game.cpp -- \
		-std=c++17 -Icpp/include -isystem support/sdk

soak: $(VENV)/.has-dev
	$(BIN)/python -m tests.soak $(ARGS)

bench: $(VENV)/.has-bench
	@$(BIN)/python -m pip install -q pyenet 2>/dev/null || echo "pyenet does not build here"
	$(BIN)/python -m benchmarks $(ARGS)

$(VENV)/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"Python 3.11 or later is needed; name one, as in: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV) || { rm -f $@; exit 1; }

$(VENV)/.has-oldest: $(VENV)/.has-dev
	$(BIN)/python -m pip install -q uv
	$(BIN)/uv pip install -q --python $(VENV) --upgrade --resolution lowest-direct \
		--only-binary :all: -r pyproject.toml --extra all
	@touch $@

$(VENV)/.has-%: pyproject.toml | $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install -q -e ".$(if $(filter base,$*),,[$*])"
	@touch $@
