# Each target sets up what it needs, in a virtual environment inside this folder.
PYTHON ?= python3
RUN := .venv-run
DEV := .venv
DPNP := .venv-dpnp
LOWEST := .venv-lowest
TRITON := $(DEV)/triton
CUPY_WHEEL := $(DEV)/cupy-wheel
PIP := -m pip install --quiet --disable-pip-version-check
DEVICES := numpy,torch,jax,strict,tensorflow,mlx
# One thread for each worker: with more, they fight for the cores.
CONFORMANCE := OMP_NUM_THREADS=1 $(DEV)/bin/devmatrix conformance -p no:randomly -n auto \
	--dm-device $(DEVICES)
SEEDS ?= $(shell seq 1 20)
DPNP_SHARD ?= 1/20

.PHONY: run test lowest lint conformance seeds false-alarms garbage dpnp benchmarks triton real-kernels kernelbench picture clean

# A built-in rule that has stopped being true is only a note to users, but we must mend it.
conformance seeds false-alarms garbage dpnp: export DEVMATRIX_STRICT_BUILTIN := 1

# The built-in suite on the devices found. ARGS goes to pytest; EXTRAS=torch,jax adds backends.
run: $(RUN)/ready
	$(if $(EXTRAS),$(RUN)/bin/python $(PIP) --editable ".[$(EXTRAS)]")
	@mkdir -p build
	@OMP_NUM_THREADS=1 $(RUN)/bin/devmatrix conformance --report build/report.html \
		-n auto --maxprocesses 4 $(ARGS)

test: $(DEV)/ready
	DEVMATRIX_TEST_CUPY_WHEEL="$(abspath $(CUPY_WHEEL))" $(DEV)/bin/pytest -n auto --dist worksteal $(ARGS)

# The plugin's tests on the lowest versions that pyproject.toml allows, without PyTorch or JAX.
lowest: $(LOWEST)/ready
	$(LOWEST)/bin/pytest tests/plugin tests/matrix $(ARGS)

lint: $(DEV)/ready
	$(DEV)/bin/ruff check .
	$(DEV)/bin/ruff format --check .
	$(DEV)/bin/mypy
	$(DEV)/bin/lint-imports

# The built-in suite on every library of the development environment, or on those in DEVICES.
conformance: $(DEV)/ready
	$(CONFORMANCE) $(ARGS)

# No false alarm: the libraries' own kernels under 20 seeds.
seeds: $(DEV)/ready
	@status=0; for seed in $(SEEDS); do echo "seed $$seed"; \
		$(CONFORMANCE) -k native -q --no-header --dm-seed $$seed $(ARGS) || status=1; done; exit $$status

# No false alarm on drawn cases either. ARGS=--seed=N draws others.
false-alarms: $(DEV)/ready
	OMP_NUM_THREADS=1 $(DEV)/bin/python benchmarks/_false_alarms.py --device numpy,torch --cases 2000 $(ARGS)
	$(DEV)/bin/python benchmarks/_false_alarms.py --device jax --cases 200 $(ARGS)
	OMP_NUM_THREADS=1 $(DEV)/bin/python benchmarks/_false_alarms.py --device tensorflow,mlx --cases 1000 $(ARGS)

# No blanket excuse: with every kernel's result replaced by garbage, no cell may get through.
garbage: $(DEV)/ready
	PYTHONPATH=tests $(CONFORMANCE) -p support.garbage -q --tb=no $(ARGS)

# The example backend for oneAPI, on Intel's OpenCL runtime for the CPU. It installs 2.8 GB.
dpnp: export OCL_ICD_FILENAMES := $(abspath $(DPNP))/lib/libintelocl.so
dpnp: export SYCL_CACHE_PERSISTENT := 1
dpnp: export SYCL_CACHE_DIR := $(abspath $(DPNP))/sycl-cache
dpnp: $(DPNP)/ready
	$(DPNP)/bin/pytest -q tests/test_library_faults.py -k dpnp
	$(DPNP)/bin/devmatrix conformance --dm-device dpnp -k "not reference" $(ARGS)
	$(DPNP)/bin/devmatrix conformance --dm-device dpnp -k reference --dm-shard $(DPNP_SHARD) $(ARGS)

benchmarks: $(DEV)/ready
	$(DEV)/bin/python $(PIP) --upgrade --no-deps --target $(DEV)/peers pytest-split pytest-shard
	@status=0; for script in benchmarks/[a-z]*.py; do echo; echo "## $$script"; echo; \
		PYTHONPATH=$(DEV)/peers $(DEV)/bin/python $$script || status=1; done; exit $$status

# Kernels in Triton, under its interpreter: right, and then with mistakes. The wheel is for Linux.
triton real-kernels: export PYTHONPATH := $(abspath $(TRITON))
triton real-kernels: export TRITON_INTERPRET := 1
triton: $(TRITON)/einops
	$(DEV)/bin/pytest -q examples/triton
	$(DEV)/bin/python examples/triton/break_them.py

# Other projects' kernels. LIGER and FLA are checkouts of the versions that the script names.
real-kernels: $(TRITON)/einops
	OMP_NUM_THREADS=1 $(DEV)/bin/python benchmarks/_real_kernels.py $(LIGER) $(FLA) $(ARGS)

# KERNELBENCH is a checkout of ScalingIntelligence/KernelBench.
kernelbench: $(DEV)/ready
	OMP_NUM_THREADS=1 $(DEV)/bin/python benchmarks/_kernelbench.py $(KERNELBENCH) $(ARGS)

# The README's picture of the report. It needs Chromium.
picture: $(DEV)/ready
	OMP_NUM_THREADS=1 $(DEV)/bin/python scripts/report_picture.py

clean:
	rm -rf $(DEV) .venv-*

$(RUN)/ready: pyproject.toml
	$(PYTHON) -m venv $(RUN)
	gpu=$$($(PYTHON) scripts/gpu_extra.py); $(RUN)/bin/python $(PIP) --editable ".[scipy,workers$${gpu:+,$$gpu}]"
	touch $@

# flash-linear-attention needs einops.
$(TRITON)/einops: | $(DEV)/ready
	$(DEV)/bin/python $(PIP) --upgrade --no-deps --target $(TRITON) triton einops

$(LOWEST)/ready: pyproject.toml
	$(PYTHON) -m venv $(LOWEST)
	$(LOWEST)/bin/python $(PIP) --editable ".[workers,strict]" absl-py jsonschema scipy \
		$$(grep -oE '"(pytest|pytest-xdist|pytest-timeout|pluggy|numpy)>=[0-9.]+' pyproject.toml \
			| tr -d '"' | sed 's/>=/==/' | sort -u)
	touch $@

$(DPNP)/ready: pyproject.toml examples/devmatrix-dpnp/pyproject.toml
	$(PYTHON) -m venv $(DPNP)
	$(DPNP)/bin/python $(PIP) --editable . --editable "examples/devmatrix-dpnp[cpu]"
	touch $@

# pip would compile the libraries on one core. Some hold files for other Pythons, which do not compile.
# CuPy's wheel stays off the path. The fake CuPy runs its Python files, which work on any system.
$(DEV)/ready: pyproject.toml
	$(PYTHON) -m venv $(DEV)
	$(DEV)/bin/python $(PIP) --no-compile --editable ".[dev]"
	$(DEV)/bin/python -W ignore -m compileall -qq -j 0 -x /tests/ $(DEV)/lib || true
	$(DEV)/bin/python $(PIP) --upgrade --no-deps --target $(CUPY_WHEEL) \
		$$([ "$$(uname)" = Linux ] || echo --platform manylinux2014_x86_64 --platform manylinux_2_28_x86_64) \
		cupy-cuda13x==14.2.0 cuda-pathfinder
	touch $@
