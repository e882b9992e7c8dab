# Every target sets up what it needs. A=a3 picks an assignment, and K=patchify an exercise.
PYTHON ?= python3
TORCH := torch==2.13.0
# PyPI's torch for Linux brings gigabytes of CUDA, so PyTorch's own CPU build is tried first.
TORCH_INDEX ?= https://download.pytorch.org/whl/cpu

# The conda environment is used if it is active, and .venv otherwise.
ENV := $(if $(CONDA_PREFIX),$(if $(shell test -x "$(CONDA_PREFIX)/bin/labgrade" && echo yes),$(CONDA_PREFIX)))
ENV := $(or $(ENV),.venv)
BIN := $(ENV)/bin
LABGRADE := $(BIN)/python -m labgrade
# The shell reads these from the environment, so a path may hold spaces and quotes.
export A K
WHAT := $(if $(K),-k "$$K") $(if $(A),-- "$$A")

STRAY := $(filter $(addsuffix %,a1 a2 a3 a4 a5 a6 a7 a8 a9),$(MAKECMDGOALS))
$(if $(STRAY),$(error Name the assignment with A=, as in: make grade A=$(firstword $(STRAY))))

.PHONY: grade watch submit lab
.PRECIOUS: $(ENV)/.installed-%

grade: $(ENV)/.installed
	@$(LABGRADE) grade $(WHAT)

watch: $(ENV)/.installed
	@$(LABGRADE) grade --watch $(WHAT)

submit: $(ENV)/.installed
	$(if $(A),,$(error Say which assignment, as in: make submit A=a3))
	@$(LABGRADE) submit -- "$$A"

lab: $(ENV)/.installed-lab
	@JUPYTER_PREFER_ENV_PATH=1 $(BIN)/python -m jupyterlab assignments $(LAB_OPTIONS)

$(ENV)/.installed: pyproject.toml
	@echo "Setting up $(ENV). This happens once, and can take a few minutes." >&2
	@test -x $(BIN)/pip || $(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 10) and \
	  "This needs Python 3.10 or later. Name one, as in: make grade PYTHON=python3.12" or 0)'
	@test -x $(BIN)/pip || $(PYTHON) -m venv $(ENV)
	@$(BIN)/python -c "import torch" 2>/dev/null \
	  || $(BIN)/python -m pip install -qq --no-deps --retries 1 --timeout 20 -i $(TORCH_INDEX) $(TORCH) \
	  || $(BIN)/python -m pip install -qq --no-deps $(TORCH) \
	  || echo "No $(TORCH) for this machine; taking the newest release that there is." >&2
	@$(BIN)/python -m pip install -qq -e .
	@touch $@

$(ENV)/.installed-%: $(ENV)/.installed
	@echo "Adding the $* tools to $(ENV)." >&2
	@$(BIN)/python -m pip install -qq -e ".[$*]"
	@touch $@

-include staff.mk
