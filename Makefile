# Each target does the set-up that it needs. CONTRIBUTING.md lists them.
# WHAT chooses among a target's parts, and ARGS goes to the program that it runs.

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
HAS_GPU := $(shell nvidia-smi -L 2>/dev/null)
# With no GPU one architecture is enough, and the simulator runs its PTX.
ifeq ($(HAS_GPU),)
export TORCH_CUDA_ARCH_LIST ?= 9.0+PTX
endif

.PHONY: demo build test test-all test-cuda gpu-check lint parity bench release-check clean env venv

ACTIVATE = PATH="$(CURDIR)/.venv/bin:$$PATH"
PYTEST_OPTIONS = -m pytest -q -n auto --maxprocesses 12 --dist worksteal
PYTEST = $(ACTIVATE) $(PY) $(PYTEST_OPTIONS)

# $(call run-parts,PREFIX,DEFAULT PARTS) runs the variable PREFIX-PART for each part in WHAT.
define newline


endef
run-parts = $(foreach part,$(or $(WHAT),$2),$(or $($1-$(part)),$(error WHAT cannot be $(part)))$(newline))

demo: build
	$(PY) examples/demo.py $(ARGS)

test: build
	$(tests-everyday)

test-all: build
	$(call run-parts,tests,everyday slow simd live)

tests-everyday = $(PYTEST) -m 'not slow' $(ARGS)
tests-slow = $(PYTEST) -m slow $(ARGS)
tests-every-torch = $(PYTEST) -m every_torch $(ARGS)
# The other parts run on the widest instruction set.
NARROWER_SETS = default $(if $(shell grep -m1 avx512f /proc/cpuinfo),avx2)
tests-simd = $(foreach set,$(NARROWER_SETS),\
  ATEN_CPU_CAPABILITY=$(set) $(PYTEST) -m 'simd and not cuda' $(ARGS)$(newline))
# Against real Paddle, which is installed in the cache on first use.
tests-live = $(ACTIVATE) OMP_NUM_THREADS=1 $(PY) -m pytest -q tests/live $(ARGS)

test-cuda: export FORCE_CUDA = 1
test-cuda: export OMP_NUM_THREADS = 1
test-cuda: build
	$(call run-parts,cuda,$(if $(HAS_GPU),gpu,simulator) report)

# The tests over 2^31 elements share one worker, so that only one holds its memory at a time.
cuda-gpu = $(PYTEST) --dist loadgroup -m cuda $(ARGS)
cuda-report = $(PY) -m tools.cuda_report
# An overrun shows only without the caching allocator, and a graph can be captured only with it.
KERNEL_LOG := $(CURDIR)/build/cuda_sim.log
SIMULATED = $(ACTIVATE) CUDA_SIM_LOG=$(KERNEL_LOG) tools/cuda_sim/run $(PYTEST_OPTIONS)
define cuda-simulator
@rm -f $(KERNEL_LOG)
PYTORCH_NO_CUDA_MEMORY_CACHING=1 $(SIMULATED) -m 'cuda and not caching_allocator' $(ARGS)
$(if $(ARGS),,PYTORCH_NO_CUDA_MEMORY_CACHING=0 $(SIMULATED) -m caching_allocator tests/cuda)
$(if $(ARGS),,$(PY) -m tools.cuda_sim.coverage $(KERNEL_LOG))
endef

# It works offline, with the Python and torch at hand and the packages of requirements/test.txt
# and requirements/extras/.
# Each part is meant to take under ten minutes on 16 cores, so WHAT can run them one at a time.
gpu-check: PY = $(PYTHON)
gpu-check: ACTIVATE =
gpu-check:
	$(PY) -c 'import sys, torch; torch.cuda.is_available() or sys.exit("torch sees no GPU")'
	FORCE_CUDA=1 $(PY) setup.py -q build_ext --inplace
	$(call run-parts,gpu,tests memcheck racecheck operators training inference)

gpu-build = @echo Built.
gpu-tests = OMP_NUM_THREADS=1 $(cuda-gpu)
# Without caching each tensor is an allocation of its own, so memcheck sees an overrun.
SANITIZED = OMP_NUM_THREADS=1 PYTORCH_NO_CUDA_MEMORY_CACHING=1 compute-sanitizer --error-exitcode 1 \
  --target-processes all --kernel-name kns=paddle_compat --tool $1 \
  $(PY) $(PYTEST_OPTIONS) -m 'cuda and not slow and not caching_allocator and not not_simulated' $2 $(ARGS)
# The tests of the kernels that have barriers or shared memory.
COOPERATING = $(addprefix tests/ops/test_,$(addsuffix .py,epilogue ctc detection proposals)) \
  tests/cuda/test_sums.py
gpu-memcheck = $(call SANITIZED,memcheck,tests/contract/test_values.py tests/ops/test_regions.py $(COOPERATING))
gpu-racecheck = $(call SANITIZED,racecheck,$(COOPERATING))
gpu-operators = $(foreach dtype,float32 bfloat16,\
  $(PY) -m benchmarks operators --device cuda --log2-elements 28 --dtype $(dtype) --rounds 7 \
  --peers torch floor --json build/bench-cuda-$(dtype).json $(ARGS)$(newline))
# The models must be in the cache, where `make bench WHAT=launches` leaves them.
gpu-training = $(PY) -m benchmarks gpu-models --tasks training --json build/bench-cuda-training.json $(ARGS)
gpu-inference = $(PY) -m benchmarks gpu-models --tasks inference --json build/bench-cuda-inference.json $(ARGS)

lint: venv
	$(PY) -m ruff check
	$(PY) -m ruff format --check
	$(PY) -m mypy
	$(PY) tools/lint_cpp.py

parity: build
	$(PY) -m parity $(or $(WHAT),operators layers namespace optimizers converters models) $(ARGS)

bench: build
	$(ACTIVATE) $(PY) -m benchmarks $(WHAT) $(ARGS)

release-check: build
	$(call run-parts,release,$(INSTALL_ROUTES) $(RELIABILITY_CHECKS))

# The routes install the last commit, not the working tree.
INSTALL_ROUTES = sdist wheel folder git
RELIABILITY_CHECKS = sanitizers no-avx no-avx512 huge atan2
$(foreach each,$(INSTALL_ROUTES),$(eval release-$(each) = tools/release_check.sh $(ENV)/bin/python $(each)))
$(foreach each,$(RELIABILITY_CHECKS),$(eval release-$(each) = $$(ACTIVATE) tools/reliability.sh $(PY) $(each)))

# By the environment's own path, so that ccache serves `release-check` the same objects.
build: venv
	@mkdir -p build
	@echo "Building; the first time takes some minutes. The log is build/build.log."
	@$(ACTIVATE) $(ENV)/bin/python setup.py build_ext --inplace >build/build.log 2>&1 || { tail -n 60 build/build.log; exit 1; }
	@echo "$(CURDIR)/ops" >"$$($(PY) -c 'import site; print(site.getsitepackages()[0])')/paddle_compat.pth"

# Installs an environment without switching .venv to it.
env: $(ENV)/extras-$(shell cat requirements/extras/*.txt | cksum | cut -d' ' -f1)

venv: env
	@if [ -d .venv ] && [ ! -L .venv ]; then echo ".venv must be a link that make manages; move it away"; exit 1; fi
	@ln -sfn $(ENV) .venv

$(ENV)/complete:
	$(PYTHON) -m venv --clear $(ENV)
	$(ENV)/bin/python -m pip install -q '$(TORCH)' -r requirements/test.txt -r requirements/tools.txt
	touch $@

# The package's extras are no part of the environment's name, as a new name means a new build.
$(ENV)/extras-%: $(ENV)/complete
	$(ENV)/bin/python -m pip install -q $(addprefix -r ,$(wildcard requirements/extras/*.txt))
	touch $@

clean:
	rm -rf build dist ops/paddle_compat/*.so ops/*.egg-info
