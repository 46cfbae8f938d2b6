# The installations that compile serialdiag again, which `make test` leaves out. The git one takes HEAD.

.PHONY: test-install
test-install: all
	scripts/make-envs tools local
	TEST_BUILDS_FROM_SOURCE=1 $$(scripts/make-envs --path tools)/bin/pytest tests/e2e/test_install.py
