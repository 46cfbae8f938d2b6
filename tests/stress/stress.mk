# Proof that the agent is harmless. `make stress-quick` is the part that CI runs.

SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all
ALLOCATORS := malloc calloc realloc reallocarray strdup strndup

.PHONY: stress stress-quick test-sanitized test-allocations

test-sanitized:
	$(MAKE) test-unit BUILD=$(BUILD)/sanitized CFLAGS='$(SANITIZE)'

test-allocations: $(BUILD)/allocation-tests
	$<

$(BUILD)/allocation-tests: $(BUILD)/tests/stress/allocation_sweep.o $(BUILD)/unit-tests
	$(CC) $(CFLAGS) $(LDFLAGS) $(ALLOCATORS:%=-Wl,--wrap=%) -o $@ $< $(UNIT_INPUTS) $(TOOL_LIBS) -lcriterion

stress-quick: all test-sanitized test-allocations
	scripts/make-envs tools stress oldest
	$(PYTEST) --envs stress -k 'test_stress or test_guest'

stress:
	STRESS_PLANTS=100 STRESS_FAILURES=100000 $(MAKE) stress-quick
