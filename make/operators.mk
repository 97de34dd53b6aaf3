# Operators against PyTorch, through the Python module.

SUITES += operators
LINTS += operators

.PHONY: test-operators lint-operators

test-operators: python-stage
	PYTHONPATH="$(PYTHON_STAGE)" $(PYTEST) tests/operators

lint-operators: venv
	$(IN_ENV) mypy --strict scripts/propose_entries.py
