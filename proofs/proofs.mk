# The proofs, and what binds them to the compiled kernels.

.PHONY: prove prove-mutants sweep

# An x86-64 host runs the NEON kernels under qemu.
PROOF_NEEDS := $(call extras,prove) $(if $(filter x86_64,$(MACHINE)),arm)

prove: $(PROOF_NEEDS)
	$(PY) proofs/prove.py

prove-mutants: $(PROOF_NEEDS)
	STRICT= $(PY) proofs/mutants.py

sweep: $(NATIVE)
	$(PY) proofs/sweep.py $(SWEEP)
