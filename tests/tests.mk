# Unit tests (Criterion) and end-to-end tests (pytest, on real PyTorch).

UNIT_OBJECTS := $(call objects,$(sort $(shell find tests/unit -name '*.c')) tests/fuzz/targets.c)
UNIT_INPUTS := $(UNIT_OBJECTS) $(filter-out $(BUILD)/tools/cli/%,$(TOOL_OBJECTS))
MATRIX ?= $(shell scripts/make-envs --list)
PYTEST = $$(scripts/make-envs --path tools)/bin/pytest tests/e2e $(PYTEST_FLAGS)

.PHONY: test test-unit test-matrix

test:
	scripts/install-packages test
	$(MAKE) all test-unit
	scripts/make-envs tools local
	$(PYTEST) --envs local

test-unit: $(BUILD)/unit-tests
	$<

# `local` writes the files that older builds are tested on.
test-matrix: all
	scripts/make-envs tools local $(MATRIX)
	$(PYTEST) --envs '$(MATRIX)' --matrix

$(BUILD)/unit-tests: $(UNIT_INPUTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(TOOL_LIBS) -lcriterion

-include $(UNIT_OBJECTS:.o=.d)
