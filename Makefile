PYTHON ?= python3
TASKS := demo test lint docs cookbook package typescript pictures bench mutants

.PHONY: $(TASKS)
.NOTPARALLEL:

$(TASKS):
	@$(PYTHON) scripts/dev.py $@
