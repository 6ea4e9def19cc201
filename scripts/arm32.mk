# 32-bit Arm: the distribution's armhf CPython under qemu. PyPI has no NumPy for it.

.PHONY: arm32 arm32-tools test-arm32

ARM32 := build/arm32

arm32-tools:
	@scripts/need arm-linux-gnueabihf-gcc:gcc-arm-linux-gnueabihf qemu-arm:qemu-user \
		/usr/arm-linux-gnueabihf/include/stdio.h:libc6-dev-armhf-cross

$(ARM32)/root/ready: | arm32-tools
	DEBIAN_ARCH=armhf scripts/arm-root $(@D) python3 libpython3-dev python3-numpy python3-cffi python3-pytest python3-hypothesis
	@touch $@

$(ARM32)/site/ready: | $(VENV)/ready
	$(PIP) --upgrade --no-deps --target $(@D) tflite flatbuffers
	@touch $@

# With the defaults of Raspberry Pi OS's compiler, which are lower than Debian's.
$(ARM32)/package/ready: $(ARM32)/root/ready $(VENV)/ready $(C_SOURCES) | arm32-tools
	CFLAGS='-marm -march=armv6+fp' scripts/build-wheel --arm32 $(@D)
	@touch $@

arm32: $(ARM32)/site/ready $(ARM32)/package/ready
	@cd src && find qstage -name '*.py' -exec cp -u --parents -t ../$(ARM32)/package {} +

ARM32_TESTS := stage/test_backends stage/test_recorded stage/test_versions stage/test_forms stage/test_stage_kernels stage/test_layouts stage/test_rounding_mode layers/test_matmul layers/test_conv layers/test_16x8 layers/test_batches stage/test_sizes models/test_operators models/test_ort_steps \
	stage/test_boundaries diagnose/test_identify
# A Cortex-A7 as in a Raspberry Pi 2, and then one without NEON.
test-arm32: arm32
	QSTAGE_EXPECT=neon scripts/arm32-python $(ARM_PYTEST) $(ARM32_TESTS:%=tests/%.py) \
		tests/models/test_load.py::test_a_stored_pickle_opens -k 'not portable and $(TWO_RUNTIMES)'
	QSTAGE_EXPECT=portable QEMU_CPU=cortex-a7,neon=off scripts/arm32-python $(ARM_PYTEST) tests/stage/test_backends.py tests/stage/test_recorded.py
