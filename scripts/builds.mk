# Other builds of the package: with other compilers, sanitized, and for release.

.PHONY: warnings compilers compilers-clang compilers-clang-arm compilers-n1 sanitize sanitize-native sanitize-arm dist test-dist test-oldest

KERNEL_TESTS := tests/stage/test_recorded.py tests/stage/test_forms.py tests/stage/test_wide.py tests/stage/test_stage_kernels.py tests/stage/test_layouts.py tests/layers/test_matmul.py tests/layers/test_conv.py \
	tests/layers/test_fused_matrix.py tests/layers/test_fused_depthwise.py tests/layers/test_16x8.py tests/layers/test_batches.py tests/models/test_operators.py tests/models/test_model_safety.py tests/models/test_ort_steps.py
EMULATED_KERNEL_TESTS = not portable and not odd_shapes and not threads and $(TWO_RUNTIMES)
CLANG ?= clang-19

# $(call test_build,FOLDER,TESTS) and $(call test_arm_build,FOLDER,TESTS) test the build in that folder.
test_build = PYTHONPATH=$(abspath $(1)) QSTAGE_BUILD=$(abspath $(1)) $(PY) -m pytest -q tests/stage/test_backends.py $(2)
test_arm_build = export QSTAGE_BUILD=$(abspath $(1)) QSTAGE_EXPECT=neon-i8mm && \
	$(call on_cpu,neoverse-v2) $(ARM_PYTEST) tests/stage/test_backends.py $(2)

# The main build has the STRICT flags.
warnings: $(NATIVE)

compilers: compilers-clang-arm compilers-clang compilers-n1

# CFLAGS replaces Python's own flags, which are meant for gcc.
compilers-clang: $(call extras,test)
	@scripts/need $(CLANG):$(CLANG)
	CC=$(CLANG) CFLAGS=-O3 scripts/build-wheel build/clang
	$(call test_build,build/clang,$(KERNEL_TESTS) -k '$(TWO_RUNTIMES)')

compilers-clang-arm: arm
	@scripts/need $(CLANG):$(CLANG)
	CC='$(CLANG) --target=$(CROSS)' CFLAGS=-O3 scripts/build-wheel --arm $(ARM)/clang
	$(call test_arm_build,$(ARM)/clang,$(KERNEL_TESTS) -k '$(EMULATED_KERNEL_TESTS)')

compilers-n1: arm
	CFLAGS='-mcpu=neoverse-n1' scripts/build-wheel --arm $(ARM)/n1
	$(call test_arm_build,$(ARM)/n1,$(KERNEL_TESTS) -k 'known or test_kernels or best')

# CPython never frees all that it holds, so leaks are left to tests/stage/test_stress.py.
SANITIZE := -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all -DQS_ASSERTIONS
sanitize-native sanitize-arm: export ASAN_OPTIONS = detect_leaks=0

sanitize: sanitize-native sanitize-arm

# With --capture=sys, a report reaches the terminal before the process dies.
sanitize-native: $(call extras,test)
	CC=gcc STRICT= CFLAGS='$(SANITIZE)' scripts/build-wheel build/sanitized
	LD_PRELOAD=$$(gcc -print-file-name=libasan.so) $(call test_build,build/sanitized,--capture=sys $(KERNEL_TESTS) -k '$(TWO_RUNTIMES)')

# A sanitized build has one loop for all forms, so the slow test of each form adds little under qemu.
sanitize-arm: arm
	STRICT= CFLAGS='$(SANITIZE)' scripts/build-wheel --arm $(ARM)/sanitized
	export QEMU_SET_ENV=LD_PRELOAD=$$($(CROSS)-gcc -print-file-name=libasan.so):$$($(CROSS)-gcc -print-file-name=libubsan.so) && \
		$(call test_arm_build,$(ARM)/sanitized,--capture=sys $(KERNEL_TESTS) -k '$(EMULATED_KERNEL_TESTS) and not test_every_form')

# The wheels are built from the sdist, and auditwheel gives each the oldest tag that its symbols allow.
dist: $(call extras,dist) $(ARM)/root/ready | arm-tools
	rm -rf dist build/dist && mkdir -p build/dist/source
	$(PY) -m build --quiet --sdist
	tar -xf dist/*.tar.gz -C build/dist/source --strip-components=1
	$(if $(filter x86_64,$(MACHINE)),SOURCES=build/dist/source scripts/build-wheel build/dist/x86_64)
	SOURCES=build/dist/source scripts/build-wheel --arm build/dist/aarch64
	for wheel in build/dist/*/*.whl; do PATH=$(abspath $(VENV))/bin:$$PATH auditwheel repair -w dist $$wheel || exit; done

test-dist: dist arm
	scripts/test-dist

# The floors of pyproject.toml, with the wheel that users get.
OLDEST_PYTHON ?= python3.10
test-oldest: dist
	$(OLDEST_PYTHON) -m venv --clear build/oldest
	build/oldest/bin/pip install -q $$($(PY) scripts/requirements.py | sed 's/>=/==/') \
		$$($(PY) scripts/requirements.py test) dist/*$(MACHINE)*.whl
	build/oldest/bin/python -m pytest -q -m 'not slow and not peers and not host' --ignore tests/models/test_models.py
