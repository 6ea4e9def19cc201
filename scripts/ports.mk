# Other systems: macOS and musl, which are compiled and never run, and CPython without the GIL.

.PHONY: compile-ports test-free-threaded

PORTS := build/ports
ZIG_CC := ZIG_GLOBAL_CACHE_DIR=$(PORTS)/cache ZIG_LOCAL_CACHE_DIR=$(PORTS)/cache $(PY) -m ziglang cc

compile-ports: $(PORTS)/aarch64-macos.so $(PORTS)/aarch64-linux-musl.so

# Without the cffi glue nothing is exported, and the linker would drop the code before it missed a symbol.
$(PORTS)/%.so: $(C_SOURCES) | $(VENV)/extra-ports
	@mkdir -p $(@D)
	$(ZIG_CC) -target $* $$($(PY) -c 'import build_ext; print(*build_ext.FLAGS)') $(STRICT) -fvisibility=default \
		-Icsrc $(filter %.c,$^) -shared -Wl,-z,defs -lm -o $@

FREE := $(PORTS)/free-threaded
FREE_PY := $(FREE)/bin/python

$(FREE)/ready:
	micromamba create -q -y -p $(abspath $(@D)) -c conda-forge python-freethreading=3.14 pip
	@touch $@

# Warnings are no errors here, because cffi defines _CFFI_NO_LIMITED_API twice on a free-threaded Python.
$(FREE)/installed: $(FREE)/ready $(C_SOURCES) $(shell find src -name '*.py') setup.py pyproject.toml
	$(FREE_PY) -m pip install -q '.[test]'
	@touch $@

THREAD_TESTS := stage/test_threads stage/test_stress models/test_load stage/test_layouts layers/test_matmul layers/test_conv layers/test_batches stage/test_wide
test-free-threaded: $(FREE)/installed
	$(FREE_PY) -c 'import sys, qstage; assert not sys._is_gil_enabled()'
	$(FREE_PY) -m pytest -q $(THREAD_TESTS:%=tests/%.py) -k 'thread or ctrl_c or helper or interpreter_exit'
