PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs bench constraints

# Only tests and one example use torch. It goes first, so that nothing else chooses a build of it.
.venv/ready: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -c constraints.txt pip
	$(BIN)/python -m pip install --quiet -c constraints.txt torch
	$(BIN)/python -m pip install --quiet -c constraints.txt -e '.[dev]'
	touch $@

demo: .venv/ready
	$(BIN)/python examples/demo.py

# Many tests wait on a server or a browser, so three workers keep two cores busy.
test: .venv/ready
	$(BIN)/python -m pytest -q -n 3 --dist loadgroup

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/ready
	$(BIN)/python -m scripts.reference
	$(BIN)/python -m scripts.site

bench: .venv/ready
	$(BIN)/python -m pip install --quiet -c constraints.txt -e '.[bench]'
	$(BIN)/python benchmarks/conversation.py
	$(BIN)/python benchmarks/overhead.py
	$(BIN)/python benchmarks/scale.py

constraints:
	$(BIN)/python -m pip list --format=freeze --exclude-editable | sed 's/+cpu$$//' > constraints.txt
