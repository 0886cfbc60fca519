# Every target does its own set-up, into .venv and .tools.
PYTHON ?= python3
PY := .venv/bin/python
PYTEST := $(PY) -m pytest -q --numprocesses=auto --maxprocesses=4 --dist=worksteal
# The tests start hundreds of Pythons, and each would compile hfbridge again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test check lint test-python test-quick test-julia docs bench wheels fuzz setup clean

demo: setup
	$(if $(DATA),,$(PY) examples/digits.py .tools/digits)
	$(PY) examples/train_torch.py "$(or $(DATA),.tools/digits)"
	scripts/julia examples/train_julia.jl "$(or $(DATA),.tools/digits)"

# The linters and the two languages run side by side.
test: setup .venv/.frameworks
	@$(MAKE) --no-print-directory --jobs=3 --keep-going lint test-python test-julia

check: setup .venv/.frameworks
	@$(MAKE) --no-print-directory --jobs=2 lint test-quick

lint: .venv/.ready
	$(PY) -m ruff check .
	$(PY) -m ruff format --check .
	$(PY) -m mypy
	.venv/bin/lint-imports --no-cache
	$(PY) scripts/kernels.py lint

test-python: setup .venv/.frameworks
	$(PYTEST)

test-quick: setup .venv/.frameworks
	$(PYTEST) -m "not slow"

test-julia: setup
	scripts/julia --threads=4 --optimize=0 test/runtests.jl

docs: setup
	@$(PY) -m pip install --quiet --editable ".[docs]"
	NO_MKDOCS_2_WARNING=1 $(PY) -m mkdocs build --strict
	@echo "The manual is at build/site/index.html"

bench: setup .venv/.frameworks
	$(PY) perf/run.py "$(or $(DATA),ylecun/mnist)"

wheels: .venv/.ready
	$(PY) -m pip install --quiet auditwheel patchelf
	$(PY) -m pip wheel --quiet --no-deps --wheel-dir dist .
	$(PY) scripts/kernels.py wheel

fuzz: .venv/.ready
	$(PY) scripts/kernels.py fuzz $(or $(FUZZ_SECONDS),600)

setup: .tools/.kernels .tools/.ready

# Not written where the kernels cannot be built, so that each run tries again.
.tools/.kernels: .venv/.ready scripts/kernels.py $(wildcard native/*.* native/src/* native/hfbridge_native/*.py)
	@$(PY) scripts/kernels.py install

.venv/.ready: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: run make PYTHON=<its path>")'
	@echo "==> Installing the Python packages into .venv (a few minutes the first time)"
	@test -x $(PY) || $(PYTHON) -m venv .venv
	@$(PY) -m pip install --quiet --editable ".[dev]"
	@touch $@

.venv/.frameworks: .venv/.ready
	@echo "==> Installing the training frameworks that the tests run"
	@$(PY) -m pip install --quiet --editable ".[test]"
	@touch $@

.tools/.ready: .venv/.ready Project.toml scripts/setup_julia.py scripts/setup_env.jl $(wildcard scripts/offline/*.jl) | .tools/.kernels
	@$(PY) scripts/setup_julia.py
	@touch $@

clean:
	rm -rf .venv .tools
