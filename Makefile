PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready
LOWEST := out/lowest

.PHONY: report lab test test-browser test-darktable test-digikam test-dinov2 test-lowest dinov2 lint notebooks site bench reproduce lock

report: $(READY)  ## The main job; for other data, make report ARGS="msrc"
	$(BIN)/c2i report $(ARGS) --out out/report

lab: $(READY)  ## Open the notebooks in JupyterLab
	$(BIN)/c2i lab

test: lint  ## Every check; with C2I_DATA set, accuracy on real images too
	@# The tests start dozens of Pythons, which may be set not to keep what they compile.
	$(BIN)/python -m compileall -q c2i c2i_core
	@# Each process has one core, on which more threads would only wait for each other.
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal

test-browser: $(READY)  ## Move the widgets in real JupyterLab; needs Chromium
	$(BIN)/pytest -m browser

test-darktable: $(READY)  ## A round trip through real darktable; needs it, xvfb, xauth and exiftool
	$(BIN)/pytest -m darktable

test-digikam: $(READY)  ## The same with digiKam; needs it, libqt5sql5-sqlite, xvfb, xdotool and exiftool
	$(BIN)/pytest -m digikam

test-dinov2: $(READY)-dinov2  ## The tests that run real networks; installs torch, and fetches their weights
	$(BIN)/pytest -m dinov2

test-lowest:  ## Install the lowest versions that pyproject.toml allows, and run the main job on them
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/python -m pip install --quiet uv
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct \
		--editable ".[cluster]"
	C2I_CACHE=$(LOWEST)/cache $(LOWEST)/bin/c2i report --out $(LOWEST)/report
	$(LOWEST)/bin/c2i tag $(LOWEST)/report/model.c2i docs/evidence.jpg --out $(LOWEST)/predicted.csv
	$(LOWEST)/bin/c2i explain $(LOWEST)/report/model.c2i docs/evidence.jpg cat --out $(LOWEST)/cat.pdf
	C2I_CACHE=$(LOWEST)/cache $(LOWEST)/bin/c2i train scenes --features dinov2-int8 --max-side 112 \
		--out $(LOWEST)/dinov2.c2i
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST) hypothesis playwright pytest
	$(LOWEST)/bin/pytest tests/photos tests/widgets/test_review_in_browser.py -m 'not dinov2'

dinov2: $(READY)-dinov2  ## Add the torch extra to .venv, for a GPU or another backbone

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

notebooks: $(READY)  ## Rebuild each .ipynb from its .py, and execute it
	$(BIN)/python tools/execute_notebooks.py
	$(BIN)/python tools/draw_readme_figure.py

site: $(READY)  ## Build the manual, the notebooks and the Python reference in out/site
	$(BIN)/python -m tools.site

bench: $(READY)-bench $(READY)-dinov2  ## Time each piece of work beside its peer; others with ARGS="approximate growth"
	$(BIN)/python -m benchmarks $(or $(ARGS),peers)

reproduce: $(READY)-dinov2 $(READY)-bench  ## Rerun the experiments behind the docs' tables; for some, ARGS="claims-voc"
	$(BIN)/python -m benchmarks $(ARGS)

lock:  ## Pin every dependency anew; needs uv
	uv pip compile pyproject.toml --extra dev --extra cluster --universal --python-version 3.11 \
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
