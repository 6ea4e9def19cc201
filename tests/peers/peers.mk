# Checks every name in qstage.RUNTIMES against the live runtime. QSTAGE_SEED repeats a run.

.PHONY: test-peers

$(ARM)/acl_%: tests/peers/acl_%.cpp tests/peers/acl_any_version.h $(ARM)/peers/ready | arm-cxx
	$(CROSS)-g++ -O1 -fno-lifetime-dse -static -pthread $< -idirafter $(ARM)/peers/usr/include/$(CROSS) \
		$(ARM_LIBS)/libarm_compute-static.a $(ARM_LIBS)/libarm_compute_core-static.a -o $@

$(ARM)/onnxruntime/ready: $(ARM)/root/ready $(VENV)/ready pyproject.toml
	$(ARM_PIP) --no-deps --target $(@D) $$(grep -om1 'onnxruntime==[0-9.]*' pyproject.toml)
	@touch $@

# $(call litert_on,CPU,TESTS)
litert_on = $(call on_cpu,$(1)) -m pytest -m peers tests/peers/test_live_litert.py -k '$(2)'

# PyTorch is large, so only CI installs it.
test-peers: $(call extras,test peers $(if $(filter true,$(CI)),torch)) $(ARM)/acl_layer $(ARM)/acl_stage $(ARM)/onnxruntime/ready arm
	$(PY) -m pytest -m peers tests/peers
	$(call litert_on,cortex-a72,uint8-arm64 or litert-arm64)
	$(call litert_on,cortex-a53,not litert-ref)

# ---- Older wheels, each in a folder that goes ahead of the pinned one on the path ----

.PHONY: test-old-peers
OLD := build/old
OLD_LITERT := 2.3.0
OLD_MICROS := $(if $(filter x86_64,$(MACHINE)),0.dev20260930204519 0.dev20260203175027)

# With its dependencies: the February build imports TensorFlow (2 GB), and pkg_resources from an older setuptools.
$(OLD)/micro-%/ready: | $(VENV)/ready
	$(PIP) --upgrade --no-compile --target $(@D) tflite-micro==$* 'setuptools<81'
	@touch $@

$(OLD)/litert-%/ready: | $(VENV)/ready
	$(PIP) --upgrade --no-deps --target $(@D) ai-edge-litert==$*
	@touch $@

$(OLD)/arm-litert-%/ready: | $(ARM)/root/ready $(VENV)/ready
	$(ARM_PIP) --no-deps --target $(@D) ai-edge-litert==$*
	@touch $@

OLD_WHEELS := $(OLD_MICROS:%=micro-%) litert-$(OLD_LITERT) arm-litert-$(OLD_LITERT)
# $(call test_old,WHEEL,FILE,VERSION). If the pinned wheel were imported, no test would be selected, which fails.
test_old = -m pytest -m peers -o 'pythonpath=$(OLD)/$(1) tests examples' tests/peers/$(2) -k $(3)

test-old-peers: $(call extras,test peers) arm $(OLD_WHEELS:%=$(OLD)/%/ready)
	$(foreach version,$(OLD_MICROS),$(PY) $(call test_old,micro-$(version),test_live_micro.py,2026.09) &&) true
	$(foreach version,$(OLD_MICROS),$(PY) $(call test_old,micro-$(version),test_live_operators.py,2026.09) &&) true
	$(PY) $(call test_old,litert-$(OLD_LITERT),test_live_operators.py,2.3)
	$(PY) $(call test_old,litert-$(OLD_LITERT),test_live_litert.py,2.3)
	$(call on_cpu,cortex-a53) $(call test_old,arm-litert-$(OLD_LITERT),test_live_litert.py,2.3)
