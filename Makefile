PYTHON ?= python3
BIN = .venv/bin
SERVING ?= .venv-serving

.PHONY: demo test test-serving gensim lint

demo: .venv/installed
	$(BIN)/w2v train

test: .venv/installed-dev
	$(BIN)/python -m pytest -n 2

# The benchmarks need it, and the tests that compare with it are skipped without it.
gensim: .venv/installed-gensim

# The venv starts empty each time, so that a package dropped from its list is really gone.
test-serving: .venv/installed-dev
	$(BIN)/python -m venv --clear $(SERVING)
	$(SERVING)/bin/pip install --quiet ./serving
	$(SERVING)/bin/pip check
	$(BIN)/python scripts/check_serving.py --write $(SERVING)/models
	$(SERVING)/bin/python -I scripts/check_serving.py $(SERVING)/models

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

IS_RECENT = -c "import sys; sys.exit(sys.version_info < (3, 15))"
CHECK_PYTHON = $(PYTHON) $(IS_RECENT) || { \
	echo "w2v_torch needs Python 3.15 or later, and $(PYTHON) is not." \
	"Name another, as in: make $(MAKECMDGOALS) PYTHON=python3.15" >&2; exit 1; }

# A venv that is half made, or was made by too old a Python, is made again.
.venv/installed: pyproject.toml
	@test -x $(BIN)/pip && $(BIN)/python $(IS_RECENT) || { \
		$(CHECK_PYTHON); $(PYTHON) -m venv --clear .venv; }
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

.venv/installed-gensim: scripts/build_gensim.py | .venv/installed-dev
	$(BIN)/python scripts/build_gensim.py
	touch $@
