.PHONY: demo lint

demo:
	scripts/install-packages demo
	$(MAKE) all
	scripts/demo

lint:
	scripts/install-packages lint
	scripts/lint
