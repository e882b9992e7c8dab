# Targets for staff and developers. The handout leaves this file out.
STAFF := $(ENV)/.installed-staff
DEV := $(ENV)/.installed-dev
PEERS := build/peers
SITE := -c "import site; print(site.getsitepackages()[0])"
# nbgrader and Jupyter look for their own commands on PATH.
WITH_PATH := PATH="$$(cd $(BIN) && pwd):$$PATH"

.PHONY: setup demo release audit mutants seeds handout gradescope experiments data pins bench differential lint test test-slow

setup: $(DEV)

# A notebook that is named by its path may be anyone's, so it is confined, with the staff's tools.
ifneq ($(findstring /,$(A))$(findstring .,$(A))$(word 2,$(A))$(wildcard $(A)),)
grade watch submit: $(STAFF)
endif

demo release audit handout gradescope: $(STAFF)
	@$(LABGRADE) $@ $(A)

mutants: $(STAFF)
	@$(LABGRADE) audit --mutants $(A)

seeds: $(STAFF)
	@$(LABGRADE) audit --seeds $(or $(SEEDS),1000) $(A)

experiments: $(STAFF)
	@$(WITH_PATH) $(LABGRADE) experiments $(A) --seed $(or $(SEED),0) $(if $(FIGURES),--figures)

data: $(DEV)
	for script in $$(grep -l __main__ data/derive/*.py); do $(BIN)/python $$script || exit; done

pins: $(DEV)
	$(BIN)/python -m labgrade.platforms.gradescope.repin

# BENCH="--runs 5" or BENCH=--extras passes options on; BENCH=--help lists them.
bench: $(PEERS)/.installed
	@$(BIN)/python -m benchmarks $(A) --peers $(PEERS) $(BENCH)

# It sees the main environment's packages, so pip adds only Otter's and every grader has one torch.
$(PEERS)/.installed: $(STAFF)
	@echo "Installing Otter in $(PEERS)." >&2
	@$(BIN)/python -m venv --without-pip $(PEERS)
	@$(BIN)/python $(SITE) > "$$($(PEERS)/bin/python $(SITE))/main.pth"
	@$(PEERS)/bin/python -m pip install -qq -e ".[bench]"
	@touch $@

# COUNT= and FIRST_SEED= choose the notebooks; SINGLE=1 gives each of them one habit.
differential: $(DEV)
	@PYTHONPATH=tests $(BIN)/python -m differential --first-seed $(or $(FIRST_SEED),0) \
		$(if $(COUNT),--count $(COUNT)) $(if $(SINGLE),--single)

lint: $(DEV)
	$(BIN)/python -m ruff check
	$(BIN)/python -m ruff format --check
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/python -m mypy
	$(BIN)/python -m mypy solutions/*/a[0-9]*.py

test: lint
	$(WITH_PATH) $(BIN)/python -m pytest -q -n auto --maxprocesses 4 --dist worksteal

test-slow: $(DEV)
	$(WITH_PATH) $(BIN)/python -m pytest -q -m slow $(if $(K),-k $(K))
