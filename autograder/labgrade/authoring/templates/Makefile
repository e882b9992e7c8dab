# Every target sets up what it needs. A=a3 picks an assignment, and K=patchify an exercise.
PYTHON ?= python3
TORCH := torch==2.13.0
# PyPI's torch for Linux brings gigabytes of CUDA, so for a course that asks for it,
# PyTorch's own CPU build is tried first.
TORCH_INDEX ?= https://download.pytorch.org/whl/cpu

# The course's conda environment is used if it is active, and .venv otherwise. The terminals of
# `make lab` inherit the choice, whatever their shell activates.
ifeq ($(origin COURSE_CONDA),undefined)
COURSE_CONDA := $(shell test -x "$${CONDA_PREFIX:-/none}/bin/labgrade" && echo "$$CONDA_PREFIX")
endif
export COURSE_CONDA
ifeq ($(COURSE_CONDA),)
ENV := .venv
BIN := .venv/bin
else
# make cannot name a file whose path has a space, so it sees the environment through a link.
ENV := build/conda
BIN := "$$COURSE_CONDA/bin"
$(shell mkdir -p build && ln -sfn '$(subst ','\'',$(COURSE_CONDA))' $(ENV))
endif
# -I keeps a file in this folder, such as a random.py, from being taken for Python's own.
PIP := $(BIN)/python -I -m pip
LABGRADE := $(BIN)/python autograder/labgrade

# The shell reads these from the environment, so a path may hold spaces, quotes and dollars.
override A := $(value A)
override K := $(value K)
override FROM := $(value FROM)
export A K FROM
WHAT := $(if $(K),-k "$$K") $(if $(A),-- "$$A")

STRAY := $(filter $(addsuffix %,a1 a2 a3 a4 a5 a6 a7 a8 a9),$(MAKECMDGOALS))
$(if $(STRAY),$(error Name the assignment with A=, as in: make grade A=$(firstword $(STRAY))))
$(if $(filter %.zip,$(MAKECMDGOALS)),$(error Name a zip with A= or FROM=, as in: make update FROM=handout.zip))

.PHONY: grade watch submit update lab
.PRECIOUS: $(ENV)/.installed-%

grade: $(ENV)/.installed
	@$(LABGRADE) grade $(WHAT)

watch: $(ENV)/.installed
	@$(LABGRADE) grade --watch $(WHAT)

submit: $(ENV)/.installed
	$(if $(A),,$(error Say which assignment, as in: make submit A=a3))
	@$(LABGRADE) submit -- "$$A"

update: $(ENV)/.installed
	@$(LABGRADE) update $(if $(FROM),-- "$$FROM")

lab: $(ENV)/.installed-lab
	@$(LABGRADE) lab $(if $(LAB_OPTIONS),-- $(LAB_OPTIONS))

$(ENV)/.installed: pyproject.toml
	@echo "Setting up $(ENV). The first time, this can take a few minutes." >&2
	@test -x $(BIN)/pip || $(PYTHON) -I -c 'import sys; sys.exit(sys.version_info < (3, 10) and \
	  "This needs Python 3.10 or later. Name one, as in: make grade PYTHON=python3.12" or 0)'
	@test -x $(BIN)/pip || $(PYTHON) -I -m venv $(ENV)
	@! grep -q '"torch[^[:alnum:]_-]' pyproject.toml \
	  || $(BIN)/python -I -c "import torch" 2>/dev/null \
	  || $(PIP) install -qq --no-deps --retries 1 --timeout 20 -i $(TORCH_INDEX) $(TORCH) \
	  || $(PIP) install -qq --no-deps $(TORCH) \
	  || echo "No $(TORCH) for this machine; taking the newest release that there is." >&2
	@$(PIP) install -qq -e .
	@touch $@

$(ENV)/.installed-%: $(ENV)/.installed
	@echo "Adding the $* tools to $(ENV)." >&2
	@$(PIP) install -qq -e ".[$*]"
	@touch $@
