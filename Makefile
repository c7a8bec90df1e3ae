# Each target installs what it needs: Python packages in .venv, the rest from the system's packages.

VENV := .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip --quiet --disable-pip-version-check
# Loaders and drivers that tests name by path, kept where no other program finds them.
FIXTURES := $(VENV)/fixtures

TEST_PACKAGES := \
	chromium clang clblast-utils clpeak ffmpeg g++ gdb gfortran git hashcat libopenmpi-dev lld openmpi-bin patch \
	mesa-opencl-icd ocl-icd-opencl-dev oclgrind opencl-headers pocl-opencl-icd
LINT_PACKAGES := clang-format-14 clang-tidy-14 ocl-icd-opencl-dev
CLANG_FORMAT ?= clang-format-14
CLANG_TIDY ?= clang-tidy-14

C_FILES = $(shell find layer pyanalysis tests benchmarks examples -name '*.[ch]' 2>/dev/null)
PRODUCT_C_FILES = $(shell find layer pyanalysis -name '*.c')

.PHONY: demo build test test-gpu test-tools lint format bench dist clean
.NOTPARALLEL:

demo: build
	@$(BIN)/python -m pyanalysis.demo.blend --find-device || \
		{ echo "No OpenCL device here: installing PoCL from PyPI"; $(PIP) install pocl-binary-distribution; }
	$(BIN)/clprof demo

build: $(VENV)/.installed
	@$(BIN)/python build.py
	@$(BIN)/python -m compileall -q pyanalysis

test: test-tools
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 8 --dist loadfile $(ARGS)

test-gpu: $(VENV)/.dev
	@test -e /dev/nvidiactl || { echo "This machine has no NVIDIA GPU." >&2; exit 1; }
	@# Both parts run, whatever fails. pytest ends with 5 if ARGS leave it no test.
	$(BIN)/python -m pytest -m 'gpu and idle_gpu' $(ARGS); alone=$$?; \
	$(BIN)/python -m pytest -m 'gpu and not idle_gpu' --numprocesses auto --maxprocesses 12 --dist loadfile $(ARGS); \
	case $$alone$$? in 00|05|50) ;; *) exit 1;; esac

test-tools: $(VENV)/.dev $(addprefix $(FIXTURES)/.,wheels conda intel zig amd floors)
	@tools/apt-install $(TEST_PACKAGES)
	@# pyopencl would offer the PoCL that `make demo` installed beside the system's.
	@! $(PIP) show pocl-binary-distribution 2>/dev/null || $(PIP) uninstall --yes pocl-binary-distribution

lint: $(VENV)/.dev build
	@tools/apt-install $(LINT_PACKAGES)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	@echo $(CLANG_FORMAT); $(CLANG_FORMAT) --dry-run --Werror $(C_FILES)
	@echo $(CLANG_TIDY); echo $(PRODUCT_C_FILES) | xargs -n 1 -P "$$(nproc)" $(CLANG_TIDY) --quiet -p _build

format: $(VENV)/.dev
	@tools/apt-install $(LINT_PACKAGES)
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .
	@$(CLANG_FORMAT) -i $(C_FILES)

bench: build test-tools
	$(BIN)/python -m benchmarks $(ARGS)

dist: $(FIXTURES)/.zig
	$(PIP) install build 'auditwheel>=6.8'
	rm -rf dist
	$(BIN)/pyproject-build --sdist
	tools/make-wheel $(BIN)/python $(FIXTURES)/zig/ziglang/zig dist dist/*.tar.gz

clean:
	rm -rf _build build dist *.egg-info pyanalysis/_native

$(BIN)/pip:
	tools/make-venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(PIP) install --editable .
	@touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/pip
	$(PIP) install --editable '.[dev]'
	@touch $@ $(VENV)/.installed

$(FIXTURES)/.zig: | $(BIN)/pip
	$(PIP) install --no-deps --no-compile --upgrade --target $(FIXTURES)/zig 'ziglang==0.15.*'
	@touch $@

$(FIXTURES)/.amd: | $(FIXTURES)/.zig
	@if command -v micromamba >/dev/null; then \
		micromamba create --quiet --yes --channel conda-forge --prefix $(abspath $(FIXTURES))/rocm \
			'rocm-comgr=6.3' 'rocm-device-libs=6.4' && touch $@; \
	else echo "micromamba is not installed, so tests of AMD's compilers will be skipped."; fi

$(FIXTURES)/.wheels: | $(BIN)/pip
	$(PIP) install --no-deps --upgrade --target $(FIXTURES)/wheels 'nvidia-cuda-nvcc==13.0.*' nvidia-cuda-opencl \
		pocl-binary-distribution
	@touch $@

$(FIXTURES)/.conda: | $(FIXTURES)/.wheels
	@if command -v micromamba >/dev/null; then \
		create="micromamba create --quiet --yes --channel conda-forge --prefix $(abspath $(FIXTURES))"; \
		$$create/pocl 'pocl-cpu>=7' && $$create/old-loader 'ocl-icd<2.3' && touch $@; \
	else echo "micromamba is not installed, so tests of conda-forge's PoCL and loader will be skipped."; fi

# After the other packages, so that only what the system still lacks is unpacked.
$(FIXTURES)/.intel: | $(FIXTURES)/.wheels
	@tools/apt-install $(TEST_PACKAGES)
	@if tools/apt-unpack $(FIXTURES)/intel intel-opencl-icd libigc-dev; then touch $@; \
	else echo "Intel's driver could not be unpacked, so its tests will be skipped."; fi

# The oldest release of each dependency that pyproject.toml allows.
$(FIXTURES)/.floors: pyproject.toml | $(BIN)/pip
	rm -rf $(FIXTURES)/floors
	@if $(PIP) install --only-binary :all: --target $(FIXTURES)/floors \
		$$(sed -n '/^dependencies/,/^]/s/ *"\(.*\)>=\([^,"]*\).*/\1==\2/p' pyproject.toml); then touch $@; \
	else echo "The oldest dependencies have no wheels for this Python, so their test will be skipped."; fi
