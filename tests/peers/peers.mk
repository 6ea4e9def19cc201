# Checks every name in qstage.RUNTIMES against the live runtime. QSTAGE_SEED repeats a run.

.PHONY: test-peers

ARM_PEERS_LIB := $(ARM)/peers/usr/lib/$(CROSS)

$(ARM)/acl_layer: tests/peers/acl_layer.cpp $(ARM)/peers/ready | arm-cxx
	$(CROSS)-g++ -O1 -static -pthread $< -idirafter $(ARM)/peers/usr/include/$(CROSS) \
		$(ARM_PEERS_LIB)/libarm_compute-static.a $(ARM_PEERS_LIB)/libarm_compute_core-static.a -o $@

# LiteRT needs this under qemu, in the ordinary suite too.
arm: $(ARM)/root/proc/cpuinfo
$(ARM)/root/proc/cpuinfo: $(ARM)/root/ready
	tests/peers/cpuinfo $(ARM)/root cortex-a53

# $(call litert_on,CPU,TESTS)
litert_on = tests/peers/cpuinfo $(ARM)/root $(1) && \
	QEMU_CPU=$(1) $(ARM_PY) -m pytest -m peers tests/peers/test_live_litert.py -k '$(2)'

# PyTorch is large, so only CI installs it.
test-peers: $(call extras,test peers $(if $(filter true,$(CI)),torch)) $(ARM)/acl_layer arm
	$(PY) -m pytest -m peers tests/peers
	$(call litert_on,cortex-a72,uint8-arm64)
	$(call litert_on,cortex-a53,not litert-ref)
