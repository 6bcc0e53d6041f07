PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test cookbook lint docs bench package

# The whole tree as one diff: everything added since git's empty tree.
demo: .venv/.server
	@git diff-tree -p "$$(git hash-object -t tree /dev/null)" HEAD \
		| $(BIN)/jev-mock run -- $(BIN)/python -m examples.split_diff

test: .venv/.dev
	$(BIN)/pytest -n 3

cookbook: .venv/.dev
	$(BIN)/python -m scripts.cookbook

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.dev
	$(BIN)/mkdocs build --strict

package: .venv/.dev
	$(BIN)/python -m scripts.check_package

bench: .venv/.dev .venv/.bench
	$(BIN)/python -m benchmarks

$(BIN)/python:
	$(PYTHON) -m venv .venv

# One stamp for each extra, so that the demo does not wait for the test tools.
.venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	@touch $@
