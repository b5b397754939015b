PYTHON ?= python3
BIN := .venv/bin
MINIO := .tools/minio/bin/minio
OCRMYPDF := .tools/ocrmypdf/bin/ocrmypdf
PROMTOOL := .tools/promtool

.PHONY: setup system test chaos bench check demo lock

setup: .venv/installed  ## System packages, .venv and the Kafka jars
	@$(BIN)/python -m pageline.local.jars

test: setup $(MINIO) $(PROMTOOL)  ## The tests, on a real broker and a real S3 server
	@scripts/install_system_packages.sh --tests
	$(BIN)/pytest --numprocesses 3 --dist loadgroup

chaos: setup $(MINIO)  ## Faults on the real stack (docs/chaos.md); ARGS="--seed 7" makes one run
	$(BIN)/python -m tests.chaos $(ARGS)
	$(if $(ARGS),,$(BIN)/python -m tests.chaos.referrals)

bench: setup $(OCRMYPDF)  ## Against the peers (docs/performance.md); CORPUS=FOLDER, ARGS=--help
	$(BIN)/python -m bench $(addprefix --corpus ,$(CORPUS)) $(ARGS)

check: .venv/installed  ## Lint, format, types, import rules and schema evolution
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python scripts/check_schemas.py

demo: setup  ## Sample documents through the whole stack
	@$(BIN)/python scripts/demo.py

lock: | .venv/installed  ## Resolve requirements.lock from pyproject.toml; ARGS=--upgrade moves the pins
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-header \
		--no-annotate --output-file requirements.lock $(ARGS) pyproject.toml

system:
	@scripts/install_system_packages.sh

$(BIN)/pip: | system
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Pageline needs Python 3.11 or later. Name one, as in: make setup PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/installed: requirements.lock pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --requirement requirements.lock --editable .
	@touch $@

$(MINIO): | .venv/installed
	rm -rf .tools/minio
	$(BIN)/python scripts/install_minio.py .tools/minio

$(PROMTOOL):
	scripts/install_promtool.sh $@

$(OCRMYPDF): | .venv/installed
	command -v gs >/dev/null || { echo "OCRmyPDF needs Ghostscript: apt-get install ghostscript" >&2; exit 1; }
	$(PYTHON) -m venv .tools/ocrmypdf
	.tools/ocrmypdf/bin/pip install --quiet ocrmypdf==17.13.0
