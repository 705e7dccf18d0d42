PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check

.PHONY: demo test quick servers lint docs check-install lock

demo: $(VENV)/installed
	$(BIN)/mdm demo

# Many tests start the command, and where PYTHONDONTWRITEBYTECODE is set each start would compile it again.
# Many also wait for servers, so three workers keep two cores busy.
test:
	$(MAKE) --no-print-directory --jobs 2 lint servers
	$(BIN)/python -m compileall -q mdm flows tasks expectations
	$(BIN)/pytest -n 3 --dist loadfile -ra

quick: $(VENV)/installed-dev
	$(BIN)/pytest -q -n 2 --dist loadfile --quick

servers:
	sh infra/install-test-packages.sh

# mypy and import-linter cannot follow package-dir, so they read an installed copy.
lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/lib build/installed
	$(PIP) install --quiet --no-deps --no-build-isolation --no-compile --target build/installed .
	cd build/installed && $(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../../.mypy_cache -p mdm
	cd build/installed && $(BIN)/lint-imports ../../pyproject.toml --no-cache

# Rewrites docs/reference/ from the code. A test fails while it is stale.
docs: $(VENV)/installed
	$(BIN)/python -m tools.reference

# Installs the last commit from its git URL, with the newest dependencies, and runs the demo far from the checkout.
check-install:
	set -e; folder=$$(mktemp -d); trap 'rm -rf "$$folder"' EXIT; cd "$$folder"; $(PYTHON) -m venv venv; \
	venv/bin/python -m pip install --quiet "git+file://$(CURDIR)"; venv/bin/mdm demo; venv/bin/mdm --hub demo-hub check

lock:
	$(PYTHON) -m venv --clear build/lock
	build/lock/bin/python -m pip install --quiet ".[dev]"
	build/lock/bin/python -m pip list --format freeze --exclude open-mdm --exclude pip > constraints.txt

$(VENV)/created:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=...")'
	$(PYTHON) -m venv $(VENV)
	touch $@

$(VENV)/installed: $(VENV)/created pyproject.toml constraints.txt
	@echo "Installing the dependencies, which takes a few minutes the first time."
	$(PIP) install --quiet --constraint constraints.txt --editable .
	touch $@

$(VENV)/installed-dev: $(VENV)/created pyproject.toml constraints.txt
	$(PIP) install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@ $(VENV)/installed
