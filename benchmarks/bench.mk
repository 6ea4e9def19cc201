# The benchmarks, and the C++ peers that they load.

.PHONY: bench bench-arm bench-plot bench-tools bench-model

DRIVERS := build/drivers
ARM_CXX := $(CROSS)-g++ -O3 -w -shared -fPIC -idirafter $(ARM)/peers/usr/include/$(CROSS) \
	-idirafter $(ARM)/peers/usr/include -idirafter /usr/include
ARM_DRIVERS := $(foreach peer,acl gemmlowp xnnpack,$(DRIVERS)/aarch64/$(peer)_driver.so)
HOST_DRIVERS := $(if $(filter aarch64,$(MACHINE)),$(ARM_DRIVERS),$(DRIVERS)/x86_64/gemmlowp_driver.so)

bench-tools:
	@scripts/need g++:g++ /usr/include/gemmlowp:libgemmlowp-dev

$(DRIVERS)/x86_64/gemmlowp_driver.so: benchmarks/gemmlowp_driver.cpp | bench-tools
	@mkdir -p $(@D)
	g++ -O3 -w -mavx2 -DGEMMLOWP_ENABLE_AVX2 -shared -fPIC $< -o $@

# ACL is linked statically and privately, which spares it the calls through the PLT.
LINK_acl := $(ARM_LIBS)/libarm_compute_core-static.a -Wl,--exclude-libs,ALL
LINK_xnnpack := -L$(ARM_LIBS) -Wl,--no-as-needed -lXNNPACK -lpthreadpool -lcpuinfo -Wl,--disable-new-dtags,-rpath,$(ARM_LIBS)

$(DRIVERS)/aarch64/%_driver.so: benchmarks/%_driver.cpp $(ARM)/peers/ready | arm-cxx bench-tools
	@mkdir -p $(@D)
	$(ARM_CXX) $< $(LINK_$*) -o $@

bench: $(call extras,peers) $(HOST_DRIVERS)
	$(PY) benchmarks/host_stage.py
	$(PY) benchmarks/host_layers.py

bench-model: arm $(ARM_DRIVERS)
	@scripts/need llvm-mca-19:llvm-19

bench-arm: bench-model $(call extras,models)
	$(PY) benchmarks/arm_stage.py
	$(PY) benchmarks/arm_layers.py

bench-plot: bench-model $(call extras,plot)
	$(PY) benchmarks/arm_widths.py docs/widths.png
