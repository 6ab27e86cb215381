PYTHON ?= python3
BIN = .venv/bin
OLDEST ?= .venv-oldest
SERVING ?= .venv-serving
# The release that the tests and figures were made with. The package accepts 2.11 and later.
# `make test-oldest TORCH=` tries that bound too.
TORCH ?= torch==2.13.0

.PHONY: demo test test-oldest test-serving lint

demo: .venv/installed
	$(BIN)/w2v train

test: .venv/installed-dev
	$(BIN)/python -m pytest -n 2

test-oldest: $(OLDEST)/installed-oldest
	$(OLDEST)/bin/python -m pytest -n 2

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

IS_RECENT = -c "import sys; sys.exit(sys.version_info < (3, 11))"
CHECK_PYTHON = $(PYTHON) $(IS_RECENT) || { \
	echo "w2v_torch needs Python 3.11 or later, and $(PYTHON) is not." \
	"Name another, as in: make $(MAKECMDGOALS) PYTHON=python3.12" >&2; exit 1; }

# A venv that is half made, or was made by too old a Python, is made again.
.venv/installed: pyproject.toml
	@test -x $(BIN)/pip && $(BIN)/python $(IS_RECENT) || { \
		$(CHECK_PYTHON); $(PYTHON) -m venv --clear .venv; }
	$(BIN)/pip install --quiet "$(TORCH)" --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

$(OLDEST)/installed-oldest: pyproject.toml
	@$(CHECK_PYTHON)
	$(PYTHON) -m venv $(OLDEST)
	$(PYTHON) scripts/oldest_requirements.py $(if $(TORCH),"$(TORCH)") > $(OLDEST)/oldest.txt
	$(OLDEST)/bin/pip install --quiet --constraint $(OLDEST)/oldest.txt --editable ".[dev]"
	touch $@
