# Checks every name in qstage.RUNTIMES against the live runtime. QSTAGE_SEED repeats a run.

.PHONY: test-peers

$(ARM)/acl_layer: tests/peers/acl_layer.cpp $(ARM)/peers/ready | arm-cxx
	$(CROSS)-g++ -O1 -static -pthread $< -idirafter $(ARM)/peers/usr/include/$(CROSS) \
		$(ARM_LIBS)/libarm_compute-static.a $(ARM_LIBS)/libarm_compute_core-static.a -o $@

# $(call litert_on,CPU,TESTS)
litert_on = $(call on_cpu,$(1)) -m pytest -m peers tests/peers/test_live_litert.py -k '$(2)'

# PyTorch is large, so only CI installs it.
test-peers: $(call extras,test peers $(if $(filter true,$(CI)),torch)) $(ARM)/acl_layer arm
	$(PY) -m pytest -m peers tests/peers
	$(call litert_on,cortex-a72,uint8-arm64)
	$(call litert_on,cortex-a53,not litert-ref)
