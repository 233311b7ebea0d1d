PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready

.PHONY: report lab test test-browser test-dinov2 dinov2 lint notebooks bench reproduce lock

report: $(READY)  ## The main job; for other data, make report ARGS="msrc"
	$(BIN)/c2i report $(ARGS) --out out/report

lab: $(READY)  ## Open the notebooks in JupyterLab
	$(BIN)/c2i lab

test: lint  ## Every check; with C2I_DATA set, accuracy on real images too
	$(BIN)/pytest --numprocesses 2 --dist loadfile

test-browser: $(READY)  ## Move the widgets in real JupyterLab; needs Chromium
	$(BIN)/pytest -m browser

test-dinov2: $(READY)-dinov2  ## The tests that run DINOv2; installs torch, and fetches the weights
	$(BIN)/pytest -m dinov2

dinov2: $(READY)-dinov2  ## Add the dinov2 extra to .venv

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

notebooks: $(READY)  ## Rebuild each .ipynb from its .py, and execute it
	$(BIN)/python tools/execute_notebooks.py
	$(BIN)/python tools/draw_readme_figure.py

bench: $(READY)-bench  ## Time each piece of work beside its peer; others with ARGS="approximate growth"
	$(BIN)/python -m benchmarks $(or $(ARGS),peers)

reproduce: $(READY)-dinov2 $(READY)-bench  ## Rerun the experiments behind the docs' tables; for some, ARGS="voc2007"
	$(BIN)/python -m benchmarks $(ARGS)

lock:  ## Pin every dependency anew; needs uv
	uv pip compile pyproject.toml --extra dev --extra heic --extra cluster --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file requirements.txt

$(READY): pyproject.toml requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "c2i needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --requirement requirements.txt
	$(BIN)/python -m pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@

$(READY)-%: $(READY) requirements-%.txt
	$(BIN)/python -m pip install --quiet --requirement requirements-$*.txt
	touch $@
