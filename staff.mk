# Targets for staff and developers. The handout leaves this file out.
STAFF := $(ENV)/.installed-staff
DEV := $(ENV)/.installed-dev
# nbgrader and Jupyter look for their own commands on PATH.
WITH_PATH := PATH="$$(cd $(BIN) && pwd):$$PATH"

.PHONY: setup demo release audit mutants seeds handout gradescope experiments data bench lint test test-slow

setup: $(DEV)

demo release audit gradescope: $(STAFF)
	@$(LABGRADE) $@ $(A)

handout: $(ENV)/.installed
	@$(LABGRADE) handout

mutants: $(STAFF)
	@$(LABGRADE) audit --mutants $(A)

seeds: $(STAFF)
	@$(LABGRADE) audit --seeds $(or $(SEEDS),1000) $(A)

experiments: $(STAFF)
	@$(WITH_PATH) $(LABGRADE) experiments $(A) --seed $(or $(SEED),0) $(if $(FIGURES),--figures)

data: $(DEV)
	for script in $$(grep -l __main__ data/derive/*.py); do $(BIN)/python $$script || exit; done

lint: $(DEV)
	$(BIN)/python -m ruff check
	$(BIN)/python -m ruff format --check
	$(BIN)/python -m mypy
	$(BIN)/python -m mypy solutions/*/a[0-9]*.py

test: lint
	$(WITH_PATH) $(BIN)/python -m pytest -q -n auto --maxprocesses 4 --dist worksteal

test-slow: $(DEV)
	$(WITH_PATH) $(BIN)/python -m pytest -q -m slow $(if $(K),-k $(K))
