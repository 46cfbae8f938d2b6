# CPython's own tests must give the same results with the agent. PYTHONS names other interpreters to try.

.PHONY: test-cpython
test-cpython: all
	$(if $(PYTHONS),,scripts/install-packages cpython)
	tests/cpython-suite $(PYTHONS)
