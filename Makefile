PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready
GENAI := .venv/genai

# Without cached bytecode, every process would compile TensorFlow again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: example test lint generated docs differential lock

example: $(BIN)/graphwright
	$(BIN)/graphwright convert examples/sorted.onnx -o build/sorted.xml

test: $(READY) $(GENAI)/ready
	$(BIN)/pytest -q -n auto

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

generated: $(READY)
	$(BIN)/python scripts/index_ops.py
	$(BIN)/python scripts/list_ops.py
	$(BIN)/python scripts/list_workarounds.py
	$(BIN)/python scripts/python_reference.py

docs: generated

MINUTES ?= 20
differential: $(READY)
	$(BIN)/python -m tests.differential $(MINUTES)

# OpenVINO works without its telemetry package, so the lock leaves it out.
lock: $(BIN)/uv
	$(BIN)/uv pip compile --quiet pyproject.toml --group dev --universal --python-version 3.11 \
		--no-header --no-annotate --no-emit-package openvino-telemetry -o requirements-dev.txt

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check uv

# Only what converting needs. The tests add the runtimes and the frameworks.
$(BIN)/graphwright: | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --constraints requirements-dev.txt -e .

# GenAI and its tokenizers need an older OpenVINO. Their tests put this folder first on the path.
$(GENAI)/ready: tests/support/genai-requirements.txt | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --no-deps --target $(GENAI) -r $<
	touch $@

# torch is not in the lock, so that pip's own settings can choose a CPU build: see CONTRIBUTING.md.
$(READY): pyproject.toml requirements-dev.txt | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --no-deps -r requirements-dev.txt -e .
	$(BIN)/pip install --quiet --disable-pip-version-check --no-compile torch==2.13.0
	touch $@
