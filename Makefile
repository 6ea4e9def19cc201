# All that is built or installed here lands in build/, but for missing system packages and the extension.

PYTHON ?= python3
MACHINE := $(shell uname -m)
VENV := build/venv
PY := $(VENV)/bin/python
# Under a lock, since make may ask twice at once.
PIP := flock $(VENV) $(PY) -m pip install -q
NATIVE := src/qstage/_native.abi3.so
C_SOURCES := $(shell find csrc -name '*.[ch]') build_ext.py
ARM := build/arm
ARM_PY := scripts/arm-python
CROSS := aarch64-linux-gnu
ARM_LIBS := $(abspath $(ARM)/peers/usr/lib/$(CROSS))
# Every build made here has these warnings. With a compiler that finds new ones, `make STRICT=` builds all the same.
export STRICT := -Wall -Wextra -Wshadow -Wvla -Werror

# Without cached bytecode, each start of the emulated Python compiles its standard library, pytest's plugins and the tests.
unexport PYTHONDONTWRITEBYTECODE
# Idle BLAS threads spin, and take time from the job on the other core.
export OPENBLAS_NUM_THREADS := 1

.PHONY: demo environment downloads arm arm-tools arm-cxx test test-native test-arm test-cortex-m test-slow lint format clean
.DELETE_ON_ERROR:
.PRECIOUS: $(VENV)/extra-%

demo: $(NATIVE)
	$(PY) examples/demo.py

# ---- The private environment ----

$(VENV)/ready:
	@scripts/need cc:build-essential $(PYTHON):python3
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || scripts/need /usr/share/doc/python3-venv:python3-venv
	@scripts/need "$$($(PYTHON) -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h:python3-dev"
	$(PYTHON) -m venv $(VENV)
	$(PIP) 'setuptools>=70.1' cffi numpy
	@touch $@

$(NATIVE): $(VENV)/ready $(C_SOURCES) pyproject.toml
	scripts/cached $(PIP) --no-build-isolation --editable .
	@touch $@

# qstage is installed by now, so pip fetches only what the extra adds.
$(VENV)/extra-%: $(VENV)/ready pyproject.toml | $(NATIVE)
	$(PIP) 'qstage[$*]'
	@touch $@

extras = $(NATIVE) $(addprefix $(VENV)/extra-,$(1))

environment: $(call extras,test models plot recipes lint prove peers torch dist ports)

# What the checks fetch and build outside that environment. It can be made while pip works.
downloads: $(ARM)/root/ready build/arm32/root/ready $(ARM)/acl_layer $(ARM)/acl_stage build/ports/free-threaded/ready

# ---- aarch64 CPython under qemu ----

arm-tools:
	@scripts/need $(CROSS)-gcc:gcc-$(CROSS) qemu-aarch64:qemu-user \
		$(if $(filter x86_64,$(MACHINE)),/usr/$(CROSS)/include/stdio.h:libc6-dev-arm64-cross)

$(ARM)/root/ready: | arm-tools
	scripts/arm-root $(@D) python3 libpython3-dev libstdc++6
	@touch $@

arm-cxx: arm-tools
	@scripts/need $(CROSS)-g++:g++-$(CROSS)

$(ARM)/peers/ready:
	scripts/arm-root $(@D) libarm-compute-dev libxnnpack-dev libpthreadpool-dev libcpuinfo-dev
	@touch $@

ARM_PIP = $(PIP) --upgrade --only-binary=:all: \
	$(foreach tag,_2_28 _2_27 2014,--platform manylinux$(tag)_aarch64) \
	--python-version $$(readlink $(ARM)/root/usr/bin/python3 | tr -d a-z)

$(ARM)/site/ready: $(ARM)/root/ready $(VENV)/ready pyproject.toml | $(NATIVE)
	$(ARM_PIP) --target $(@D) $$($(PY) scripts/requirements.py test models)
	@touch $@

$(ARM)/package/ready: $(ARM)/root/ready $(VENV)/ready $(C_SOURCES) | arm-tools
	scripts/build-wheel --arm $(@D)
	@touch $@

arm: arm-tools $(ARM)/site/ready $(ARM)/package/ready
	@cd src && find qstage -name '*.py' -exec cp -u --parents -t ../$(ARM)/package {} +

# $(call on_cpu,CPU) starts Python there. qemu 7 lacks Neoverse V2, and its SME breaks XNNPACK.
# qstage uses neither SVE nor pointer authentication, and both are slow to emulate.
NEOVERSE_V2 := max,sme=off,sve=off,pauth=off
on_cpu = ARM_LIBC_ROOT="$$(scripts/arm-cpuinfo $(1))" QEMU_CPU=$(subst neoverse-v2,$(NEOVERSE_V2),$(1)) $(ARM_PY)

# ---- Tests ----

ifeq ($(MAKECMDGOALS),test)
MAKEFLAGS += --jobs=2 --output-sync=line
endif

# The native tests run while the Arm build is made.
test: test-native $(if $(filter x86_64,$(MACHINE)),test-arm)

test-native: $(call extras,test models plot recipes)
	@scripts/need iverilog:iverilog g++:g++
	$(PY) -m pytest -q

# Tests are several times slower under qemu, so only those that reach C or depend on the CPU run there.
# A new file outside tests/stage and tests/layers runs only natively, until it is listed here.
ARM_MODEL_TESTS := $(addprefix tests/models/,test_operators.py test_load.py test_sessions.py test_model_safety.py test_ort_steps.py) tests/cli/test_cli.py::test_info tests/models/test_random_graphs.py \
	tests/models/test_suite.py::test_the_same_arguments_give_the_same_bytes
LAYER_TESTS := tests/stage/test_backends.py $(addprefix tests/layers/,test_matmul.py test_fused_matrix.py test_conv.py test_16x8.py test_batches.py) \
	tests/layers/test_fused_depthwise.py tests/models/test_operators.py
# Each runtime's recorded outputs take half a minute under qemu. test-native and test-arm-layers have them all. Others have these two.
TWO_RUNTIMES := (not test_recorded_outputs or litert-ref or litert-arm64)
ARM_PYTEST := -m pytest -q -m 'not slow and not peers and not host'

# The longest job comes first, so that both cores are busy to the end.
ARM_JOBS := test-arm-stage test-arm-portable test-arm-layers test-arm-i8mm test-arm-dotprod test-arm-a72
.PHONY: $(ARM_JOBS)
test-arm: $(ARM_JOBS)

# $(call test_on,CPU,BACK_END) runs pytest on a CPU whose best back end must be that one.
test_on = export QSTAGE_EXPECT=$(2) && $(call on_cpu,$(1)) $(ARM_PYTEST)

test-arm-stage: arm
	$(call test_on,cortex-a53,neon) tests/stage -k 'not portable'

test-arm-layers: arm
	$(call test_on,cortex-a53,neon) tests/layers $(ARM_MODEL_TESTS) -k 'not portable'

test-arm-portable: arm
	$(call test_on,cortex-a53,neon) tests/stage tests/layers $(ARM_MODEL_TESTS) -k 'portable and $(TWO_RUNTIMES)'

# The later CPUs add only matrix kernels.
test-arm-a72: arm
	$(call test_on,cortex-a72,neon) $(LAYER_TESTS) tests/stage/test_stage_kernels.py -k 'known or best'

test-arm-dotprod: arm
	$(call test_on,neoverse-n1,neon-dotprod) $(LAYER_TESTS) -k 'dotprod or best'

test-arm-i8mm: arm
	$(call test_on,neoverse-v2,neon-i8mm) $(LAYER_TESTS) -k 'i8mm or best'

test-cortex-m: $(call extras,test models)
	@scripts/need arm-none-eabi-gcc:gcc-arm-none-eabi qemu-system-arm:qemu-system-arm
	$(PY) -m pytest -q -m cortex_m tests/project/test_cortex_m.py

test-slow: $(call extras,test)
	$(PY) -m pytest -q -m slow

# ---- Style ----

C_FILES = $(shell find csrc tests benchmarks examples -name '*.[ch]' -not -path 'tests/data/*' -o -name '*.cpp')

lint: $(call extras,lint plot) warnings
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/clang-format --dry-run --Werror $(C_FILES)

format: $(call extras,lint)
	$(VENV)/bin/ruff format .
	$(VENV)/bin/clang-format -i $(C_FILES)

clean:
	rm -rf build dist src/*.egg-info $(NATIVE)

include scripts/builds.mk scripts/arm32.mk scripts/ports.mk scripts/acl.mk tests/peers/peers.mk benchmarks/bench.mk proofs/proofs.mk
