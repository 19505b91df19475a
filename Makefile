PYTHON ?= python3
BIN := .venv/bin
# PyPI's torch for Linux brings gigabytes of CUDA. Without an NVIDIA driver, the CPU build is tried first.
CPU_TORCH := https://download.pytorch.org/whl/cpu
# Most tests keep only one core busy, so files run side by side, in the order of tests/slow.py.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

.PHONY: app test quick lint gpu-check benchmark bundled-run screenshots

app: .venv/installed
	$(BIN)/python app.py

test: .venv/installed-dev node_modules/installed
	$(PYTEST)

# Without the tests that need a browser, Java, a download or a long training run.
quick: .venv/installed-pytest
	$(PYTEST) -m "not slow"

lint: .venv/installed-dev node_modules/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	node_modules/.bin/biome ci --error-on-warnings
	node_modules/.bin/tsc

gpu-check: .venv/installed
	$(BIN)/python -m train gpu-check

benchmark: .venv/installed-dev
	$(BIN)/python -m benchmarks

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	@if [ "$$(uname)" = Linux ] && ! command -v nvidia-smi >/dev/null; then \
		$(BIN)/pip install --quiet --isolated --retries 0 --timeout 10 --index-url $(CPU_TORCH) torch torchvision \
			2>/dev/null || echo "PyTorch's CPU index cannot be reached, so PyPI's build is used."; \
	fi
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-pytest: .venv/installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

.venv/installed-dev: .venv/installed-pytest
	$(BIN)/python -c "import shutil, sys; sys.exit(not any(map(shutil.which, ['chromium', 'chromium-browser', 'google-chrome'])))" \
		|| $(BIN)/playwright install chromium
	touch $@

# The checks of the page's scripts. Without npm the tests still run, but for the one that needs axe-core.
node_modules/installed: package-lock.json
	@if command -v npm >/dev/null; then npm ci --silent && touch $@; else echo "npm is not installed."; fi

# Make them again whenever the page, an example or a checkpoint changes.
screenshots: .venv/installed-dev
	$(BIN)/python -m scripts.record_the_page

# Make them again whenever their models or a judge change. The scenes' run keeps its own copies of the pictures.
bundled-run: .venv/installed
	rm -f assets/runs/scenes.run assets/runs/photos.run
	$(BIN)/python -m captioning analyze assets/runs/photos --out assets/runs/photos.run
	CAPTION_LENS_CACHE=assets/runs/scratch $(BIN)/python -m captioning analyze scenes --limit 600 --out assets/runs/scenes.run
	rm -r assets/runs/scratch
	$(BIN)/python -m scripts.keep_bundled_notes
	$(BIN)/python -m scripts.pack_bundled_runs
