# Each target does the set-up that it needs. CONTRIBUTING.md lists them.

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
export PYTHONPATH := $(CURDIR)/ops:$(CURDIR)/tests:$(CURDIR)/tools
# With no GPU one architecture is enough, and the simulator runs its PTX.
ifeq ($(shell nvidia-smi -L 2>/dev/null),)
export TORCH_CUDA_ARCH_LIST ?= 9.0+PTX
endif

.PHONY: release-check reliability demo test test-live test-cuda-sim parity parity-layers parity-optimizers parity-converters models disagreements port bench bench-models bench-layers bench-allocator bench-docs bench-memory bench-weights bench-load operator-table lint cuda-report gpu-build gpu-test gpu-bench gpu-check build env venv clean

demo: build
	$(PY) examples/demo.py $(ARGS)

test: build
	$(ACTIVATE) $(PY) -m pytest -q -n auto --maxprocesses 8 $(ARGS)

# Against real Paddle, which is installed in the cache on first use.
test-live: build
	$(ACTIVATE) OMP_NUM_THREADS=1 $(PY) -m pytest -q tests/live $(ARGS)

# Only the caching allocator can capture a graph, and only without it does an overrun show.
KERNEL_LOG := $(CURDIR)/build/cuda_sim.log
SIMULATED_TESTS = $(ACTIVATE) CUDA_SIM_LOG=$(KERNEL_LOG) OMP_NUM_THREADS=1 \
  tools/cuda_sim/run -m pytest -q -n auto --maxprocesses 8 $(ARGS)
test-cuda-sim: export FORCE_CUDA = 1
test-cuda-sim: export TORCH_CUDA_ARCH_LIST ?= 9.0+PTX
test-cuda-sim: build
	@rm -f $(KERNEL_LOG)
	PYTORCH_NO_CUDA_MEMORY_CACHING=0 $(SIMULATED_TESTS) -m 'cuda and not large'
	PYTORCH_NO_CUDA_MEMORY_CACHING=1 $(SIMULATED_TESTS) -m cuda
	$(if $(ARGS),,$(PY) -m tools.cuda_sim.coverage $(KERNEL_LOG))

parity: build
	$(PY) -m parity $(ARGS)

parity-layers: build
	$(PY) -m parity.layers $(ARGS)

parity-optimizers: build
	$(PY) -m parity.optimizers $(ARGS)

models: build
	$(PY) -m parity.models $(ARGS)

parity-converters: build
	$(PY) -m parity.operators $(ARGS)

disagreements: build
	$(PY) -m parity.disagreements

HISTORY ?= build/port_history.npz
port: build
	"$$($(PY) -m parity.oracle 2.6.2)" examples/port/in_paddle.py $(HISTORY)
	$(PY) examples/port/compare.py $(HISTORY) $(ARGS)

bench: build
	$(ACTIVATE) $(PY) -m benchmarks $(ARGS)

bench-models: build
	$(PY) -m benchmarks.models $(ARGS)

bench-layers: build
	$(PY) -m benchmarks.layers $(ARGS)

bench-allocator: build
	$(PY) -m benchmarks.allocator $(ARGS)

# From the last run of each of the four targets above.
bench-docs: build
	$(PY) -m benchmarks.docs

bench-memory: build
	$(PY) -m benchmarks.memory

bench-weights: build
	$(PY) -m benchmarks.weight_files

bench-load: build
	$(PY) -m benchmarks.saved_models $(ARGS)

operator-table: build
	$(PY) -m tools.operator_table

cuda-report: build
	$(PY) -m tools.cuda_report

# Checks the last commit, not the working tree.
release-check: venv
	tools/release_check.sh $(ENV)/bin/python $(or $(ARGS),sdist wheel folder git)

reliability: build
	$(ACTIVATE) tools/reliability.sh $(PY) $(or $(ARGS),sanitizers no-avx no-avx512 huge atan2)

lint: venv
	$(PY) -m ruff check
	$(PY) -m ruff format --check
	$(PY) -m mypy
	$(PY) tools/lint_cpp.py

# The gpu- targets work offline, with the Python and torch at hand. They need the packages of
# requirements/test.txt, and gpu-bench needs the models that `make bench-models` leaves in the cache.
gpu-build:
	$(PYTHON) -c 'import sys, torch; torch.cuda.is_available() or sys.exit("torch sees no GPU")'
	FORCE_CUDA=1 $(PYTHON) setup.py -q build_ext --inplace

# The tests over 2^31 elements share one worker, so that only one holds its memory at a time.
gpu-test: gpu-build
	OMP_NUM_THREADS=1 $(PYTHON) -m pytest -q -n auto --maxprocesses 12 --dist loadgroup -m cuda $(ARGS)

GPU_BENCH = $(PYTHON) -m benchmarks --device cuda --log2-elements 28 --rounds 7 --peers torch floor
gpu-bench: gpu-build
	$(GPU_BENCH) --json build/bench-float32.json
	$(GPU_BENCH) --json build/bench-bfloat16.json --dtype bfloat16
	$(PYTHON) -m benchmarks.models --device cuda --json build/bench-models-cuda.json

gpu-check:
	$(MAKE) --keep-going --jobs=1 gpu-test gpu-bench

ACTIVATE = PATH="$(CURDIR)/.venv/bin:$$PATH"

# By the environment's own path, so that ccache serves `release-check` the same objects.
build: venv
	@mkdir -p build
	@echo "Building; the first time takes some minutes. The log is build/build.log."
	@$(ACTIVATE) $(ENV)/bin/python setup.py build_ext --inplace >build/build.log 2>&1 || { tail -n 60 build/build.log; exit 1; }
	@echo "$(CURDIR)/ops" >"$$($(PY) -c 'import site; print(site.getsitepackages()[0])')/paddle_compat.pth"

# Installs an environment without switching .venv to it.
env: $(ENV)/complete

venv: env
	@if [ -d .venv ] && [ ! -L .venv ]; then echo ".venv must be a link that make manages; move it away"; exit 1; fi
	@ln -sfn $(ENV) .venv

$(ENV)/complete:
	$(PYTHON) -m venv --clear $(ENV)
	$(ENV)/bin/python -m pip install -q '$(TORCH)' -r requirements/test.txt -r requirements/tools.txt
	touch $@

clean:
	rm -rf build dist ops/paddle_compat/*.so ops/*.egg-info
