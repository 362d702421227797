PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= $(shell command -v python$(PYTHON_VERSION) || echo python3)
# Exactly this version: Parselmouth has no build for a later one yet.
CHECK_VERSION = --version 2>/dev/null | grep -qF 'Python $(PYTHON_VERSION).'
BIN = .venv/bin
INSTALL = $(BIN)/pip install --quiet --disable-pip-version-check --constraint envs/constraints.txt
CORPORA ?= $(or $(VOXSTATE_CORPORA),corpora)
SPEECHOCEAN = $(CORPORA)/speechocean762/manifest.csv
SYSTEMS ?= default compare_svr
WHISPER_MINUTES ?= 10
KALDI ?= scratch/kaldi

.PHONY: install demo test test-fast lint bench accuracy

install: .venv/installed

# A .venv of another Python version is recreated. An editable install compiles no bytecode, so
# without compileall every job would compile the package if PYTHONDONTWRITEBYTECODE is set.
.venv/installed: pyproject.toml envs/constraints.txt .python-version
	@$(PYTHON) $(CHECK_VERSION) || { \
	  echo "Python $(PYTHON_VERSION) is required, but PYTHON=$(PYTHON) is missing or is another version." \
	    "Install it, or run make PYTHON=/path/to/python$(PYTHON_VERSION)." >&2; exit 1; }
	@$(BIN)/python $(CHECK_VERSION) || rm -rf .venv
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	$(BIN)/python -m compileall -q workflow_scripts
	touch $@

.venv/installed-dev: .venv/installed
	$(INSTALL) --editable '.[dev,opensmile,praat,pretrained,slurm]'
	touch $@

demo/synthetic.csv: | .venv/installed
	$(BIN)/python -m voxstate.synthetic demo

demo: .venv/installed demo/synthetic.csv
	$(BIN)/voxstate run examples/demo.yaml
	@echo "Open demo/results/report.html. The voices are synthetic, so its metrics say nothing about real speech."

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses auto --dist loadfile

test-fast: .venv/installed-dev
	$(BIN)/pytest --numprocesses auto --dist loadfile -m 'not slow'

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/snakefmt --check Snakefile rules
	$(BIN)/snakemake --lint

$(KALDI):
	micromamba create --yes --prefix $(abspath $@) --channel conda-forge 'kaldi=*=cpu*'

bench: .venv/installed-dev | $(KALDI)
	$(BIN)/python benchmarks/ivectors_against_kaldi.py $(SPEECHOCEAN) $(KALDI)/bin
	$(BIN)/python benchmarks/gpr_against_sklearn.py
	$(BIN)/python benchmarks/default_against_script.py $(CORPORA)/uams_parkinson/manifest.csv diagnosis
	$(BIN)/python benchmarks/default_against_script.py $(CORPORA)/emodb/manifest.csv emotion
	$(BIN)/python benchmarks/default_against_svr.py $(SPEECHOCEAN)
	$(BIN)/python benchmarks/whisper_against_release.py $(SPEECHOCEAN) $(WHISPER_MINUTES)

accuracy: .venv/installed-dev
	$(BIN)/python benchmarks/accuracy.py $(CORPORA) $(SYSTEMS)
	$(BIN)/python benchmarks/interval_coverage.py $(SPEECHOCEAN) default
