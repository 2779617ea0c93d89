# Each target does the set-up that it needs. docs/architecture.md lists them.

PYTHON ?= python3
# 2.15 is the newest torch with TorchScript. For another: make test TORCH='torch==2.16.*'
TORCH ?= torch>=2.11,<2.16
CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/paddle_compat

# One environment for each Python, torch and list of requirements.
ENV := $(CACHE)/env-$(shell { $(PYTHON) -VV; echo '$(TORCH)'; cat requirements/*.txt; } | cksum | cut -d' ' -f1)
PY := .venv/bin/python

export MAX_JOBS ?= $(shell nproc)
export PADDLE_COMPAT_CACHE := $(CACHE)
export CCACHE_DIR ?= $(CACHE)/ccache
export CCACHE_BASEDIR := $(CURDIR)
export PYTHONPATH := $(CURDIR)/ops
# With no GPU the CUDA kernels cannot run, and one architecture shows that they compile.
ifeq ($(shell nvidia-smi -L 2>/dev/null),)
export TORCH_CUDA_ARCH_LIST ?= 9.0
endif

.PHONY: release-check reliability demo test parity disagreements port bench bench-memory lint cuda-report gpu-check build venv clean

demo: build
	$(PY) examples/demo.py

test: build
	$(ACTIVATE) $(PY) -m pytest -q -n auto --maxprocesses 8 $(ARGS)

parity: build
	PYTHONPATH=ops:tests $(PY) -m parity $(ARGS)

disagreements: build
	PYTHONPATH=ops:tests $(PY) -m parity.disagreements

HISTORY ?= build/port_history.npz
port: build
	"$$(PYTHONPATH=tests $(PY) -m parity.oracle 2.6.2)" examples/port/in_paddle.py $(HISTORY)
	$(PY) examples/port/compare.py $(HISTORY) $(ARGS)

bench: build
	$(ACTIVATE) PYTHONPATH=ops:tests $(PY) -m benchmarks $(ARGS)

bench-memory: build
	$(PY) -m benchmarks.memory

cuda-report: build
	$(PY) tools/cuda_report.py

# Checks the last commit, not the working tree.
release-check: venv
	tools/release_check.sh $(PY) $(or $(ARGS),sdist wheel folder git)

reliability: build
	$(ACTIVATE) tools/reliability.sh $(PY) $(or $(ARGS),sanitizers no-avx no-avx512 huge atan2)

lint: venv
	$(PY) -m ruff check
	$(PY) -m ruff format --check
	$(PY) -m mypy
	$(PY) tools/lint_cpp.py

# Offline, with the Python and torch at hand. It needs the packages of requirements/test.txt.
gpu-check:
	$(PYTHON) -c 'import sys, torch; torch.cuda.is_available() or sys.exit("gpu-check: torch sees no GPU")'
	FORCE_CUDA=1 $(PYTHON) setup.py -q build_ext --inplace
	OMP_NUM_THREADS=2 $(PYTHON) -m pytest -q -n auto --maxprocesses 8 -k 'cuda and not two_to_the_31'
	$(PYTHON) -m pytest -q tests/test_cuda.py -k two_to_the_31
	$(PYTHON) -m benchmarks --device cuda --log2-elements 28 --rounds 7 --peers torch floor
	$(PYTHON) -m benchmarks --device cuda --log2-elements 28 --rounds 7 --peers torch floor \
	  --dtype bfloat16 --json build/bench-bfloat16.json

ACTIVATE = PATH="$(CURDIR)/.venv/bin:$$PATH"

build: venv
	@mkdir -p build
	@echo "Building; the first time takes some minutes. The log is build/build.log."
	@$(ACTIVATE) $(PY) setup.py build_ext --inplace >build/build.log 2>&1 || { tail -n 60 build/build.log; exit 1; }
	@echo "$(CURDIR)/ops" >"$$($(PY) -c 'import site; print(site.getsitepackages()[0])')/paddle_compat.pth"

venv: $(ENV)/complete
	@if [ -d .venv ] && [ ! -L .venv ]; then echo ".venv must be a link that make manages; move it away"; exit 1; fi
	@ln -sfn $(ENV) .venv

$(ENV)/complete:
	$(PYTHON) -m venv --clear $(ENV)
	$(ENV)/bin/python -m pip install -q '$(TORCH)' -r requirements/test.txt -r requirements/tools.txt
	touch $@

clean:
	rm -rf build dist ops/paddle_compat/*.so ops/*.egg-info
