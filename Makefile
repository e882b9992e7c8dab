# Every target sets up what it needs. A=a3 picks an assignment, and K=patchify an exercise.
PYTHON ?= python3
TORCH := torch==2.13.0

# The conda environment is used if it is active, and .venv otherwise.
ENV := $(if $(CONDA_PREFIX),$(if $(shell test -x "$(CONDA_PREFIX)/bin/labgrade" && echo yes),$(CONDA_PREFIX)))
ENV := $(or $(ENV),.venv)
BIN := $(ENV)/bin
LABGRADE := $(BIN)/python -m labgrade
WHAT := $(if $(A),"$(A)") $(if $(K),-k $(K))

.PHONY: grade watch submit lab
.PRECIOUS: $(ENV)/.installed-%

grade: $(ENV)/.installed
	@$(LABGRADE) grade $(WHAT)

watch: $(ENV)/.installed
	@$(LABGRADE) grade --watch $(WHAT)

submit: $(ENV)/.installed
	$(if $(A),,$(error Say which assignment, as in: make submit A=a3))
	@$(LABGRADE) submit "$(A)"

lab: $(ENV)/.installed-lab
	JUPYTER_PREFER_ENV_PATH=1 $(BIN)/python -m jupyterlab assignments $(LAB_OPTIONS)

$(ENV)/.installed: pyproject.toml
	@echo "Setting up $(ENV). This takes a few minutes, once." >&2
	@test -x $(BIN)/python || $(PYTHON) -m venv $(ENV)
	@# PyPI's torch for Linux brings gigabytes of CUDA, so try for the CPU build first.
	@$(BIN)/python -c "import torch" 2>/dev/null \
	  || $(BIN)/python -m pip install -qq --no-deps --retries 1 --timeout 20 $(TORCH) \
	       --index-url https://download.pytorch.org/whl/cpu \
	  || $(BIN)/python -m pip install -qq --no-deps $(TORCH) \
	  || echo "No $(TORCH) for this machine; taking the newest release that there is." >&2
	@$(BIN)/python -m pip install -qq -e .
	@touch $@

$(ENV)/.installed-%: $(ENV)/.installed
	@echo "Adding the $* tools to $(ENV)." >&2
	@$(BIN)/python -m pip install -qq -e ".[$*]"
	@touch $@

-include staff.mk
