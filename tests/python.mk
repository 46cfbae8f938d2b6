# CPython's own tests must give the same results with the agent. PYTHONS names other interpreters to try.

.PHONY: test-cpython
test-cpython: all
	tests/cpython-suite $(PYTHONS)
