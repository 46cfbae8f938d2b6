"""The scenarios of pickle_failures.py and torch_pickle_failures.py, by subject."""
