.PHONY: stress-attach

# 17 rounds of 12 kinds of target are 204 attaches; 408 more are interrupted.
stress-attach: all
	scripts/make-envs tools local
	SERIALDIAG_ATTACH_ROUNDS=17 $(PYTEST) -k 'test_attach and (notices_nothing or goes_on or interrupting)'
