PYTHON ?= python3
# For another build of torch: make run TORCH_INDEX=https://download.pytorch.org/whl/cpu
TORCH_INDEX ?=
BIN := .venv/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check
SOURCES := editing evaluation imaging library model server training checkpoints static templates

.PHONY: run test lint gpu

run: .venv/.installed
	$(BIN)/slotpaint serve $(ARGS)

# Each core has a process, and further threads would only spin while they wait for it.
test: .venv/.dev
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n auto --maxprocesses 4 --dist loadfile $(ARGS)

# Without a GPU it takes the same steps in miniature.
gpu: .venv/.dev
	$(BIN)/python benchmarks/gpu.py $(ARGS)

# Mypy and import-linter do not follow setuptools' package-dir, so they check a copy laid out as the wheel is.
lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/typed && mkdir -p build/typed && cp -R slotpaint build/typed && cp -R $(SOURCES) build/typed/slotpaint
	cd build/typed && ../../$(BIN)/lint-imports ../../pyproject.toml --no-cache --no-logo
	cd build/typed && ../../$(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../../.mypy_cache slotpaint

.venv/.torch:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Slotpaint needs Python 3.11 or newer: set PYTHON")'
	$(PYTHON) -m venv .venv
	$(PIP) install torch==2.13.0 $(if $(TORCH_INDEX),--index-url $(TORCH_INDEX))
	touch $@

.venv/.installed: .venv/.torch pyproject.toml
	$(PIP) install -e .
	touch $@

.venv/.dev: .venv/.torch pyproject.toml
	$(PIP) install -e '.[dev]'
	command -v chromium || test -n "$$SLOTPAINT_CHROMIUM" || $(BIN)/playwright install chromium \
		|| (test "$$(id -u)" = 0 && apt-get update && apt-get install -y chromium)
	touch $@ .venv/.installed
