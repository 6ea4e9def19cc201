# The benchmarks, and the C++ peers that they load. Each runs as a module, from the top folder.

.PHONY: bench bench-arm bench-arm-models bench-arm32 bench-plot bench-tools arm-tracer arm-cost-model

DRIVERS := build/drivers
ARM_DRIVERS := $(foreach peer,$(ACL_VERSIONS:%=acl%) gemmlowp xnnpack,$(DRIVERS)/aarch64/$(peer)_driver.so)
HOST_DRIVERS := $(DRIVERS)/$(MACHINE)/gemmlowp_driver.so
ifeq ($(MACHINE),aarch64)
# ACL 24.11 is timed too. It needs Debian 13's libc, and so that libc's loader.
HOST_DRIVERS += $(DRIVERS)/aarch64/acl24.11_driver.so
HOST_LOADER := $(TRIXIE_LIBS)/ld-linux-aarch64.so.1 --library-path $(TRIXIE_LIBS)
endif

bench-tools:
	@scripts/need g++:g++ /usr/include/gemmlowp:libgemmlowp-dev

$(DRIVERS)/x86_64/gemmlowp_driver.so: benchmarks/peers/gemmlowp_driver.cpp | bench-tools
	@mkdir -p $(@D)
	g++ -O3 -w -mavx2 -DGEMMLOWP_ENABLE_AVX2 -shared -fPIC $< -o $@

$(DRIVERS)/aarch64/gemmlowp_driver.so: benchmarks/peers/gemmlowp_driver.cpp | arm-cxx bench-tools
	@mkdir -p $(@D)
	$(CROSS)-g++ -O3 -w -shared -fPIC -idirafter /usr/include $< -o $@

$(DRIVERS)/aarch64/acl%_driver.so: benchmarks/peers/acl_driver.cpp $(ACL_DRIVER_NEEDS)
	$(call acl_compile,$*,-O1 -shared -fPIC)

$(DRIVERS)/aarch64/xnnpack_driver.so: benchmarks/peers/xnnpack_driver.cpp $(TRIXIE)/ready | arm-cxx
	@mkdir -p $(@D)
	$(CROSS)-g++ -O3 -shared -fPIC $(TRIXIE_INCLUDES) $< $(TRIXIE_LIBS)/libXNNPACK.so -o $@

bench: $(call extras,peers) $(HOST_DRIVERS)
	$(HOST_LOADER) $(PY) -m benchmarks.stage.host
	$(PY) -m benchmarks.stage.host_corners
	$(PY) -m benchmarks.layers.host
	$(PY) -m benchmarks.layers.host_forms
	$(PY) -m benchmarks.models.host
	$(PY) -m benchmarks.models.host_onnx
	$(PY) -m benchmarks.models.host_examples
	$(PY) -m benchmarks.models.host_dumps

# ---- Arm, modelled ----

TRACER := build/arm-cost

$(TRACER)/qemu/ready:
	DEBIAN_SUITE=bookworm DEBIAN_ARCH=$$(dpkg --print-architecture) scripts/arm-root $(@D) qemu-user
	@touch $@

$(TRACER)/trace_plugin.so: benchmarks/arm_cost/trace_plugin.c | $(VENV)/ready
	@mkdir -p $(@D)
	cc -O2 -Wall -shared -fPIC $< -o $@

$(TRACER)/bin/qemu-%:
	@mkdir -p $(@D)
	ln -sfr benchmarks/arm_cost/qemu $@

arm-tracer: $(TRACER)/qemu/ready $(TRACER)/trace_plugin.so $(TRACER)/bin/qemu-aarch64 $(TRACER)/bin/qemu-arm

arm-cost-model: arm arm-tracer
	@scripts/need llvm-mca-19:llvm-19

bench-arm: arm-cost-model $(ARM_DRIVERS)
	$(PY) -m benchmarks.stage.arm
	$(PY) -m benchmarks.stage.arm_corners
	$(PY) -m benchmarks.layers.arm

# ARGS holds the models and the options. ARGS=--help lists them.
bench-arm-models: arm-cost-model $(call extras,models)
	$(PY) -m benchmarks.models.arm $(ARGS)

bench-arm32: arm32 arm-tracer $(NATIVE)
	$(PY) -m benchmarks.stage.arm32

bench-plot: arm-cost-model $(ARM_DRIVERS) $(call extras,plot)
	$(PY) -m benchmarks.stage.arm_widths docs/widths.png
