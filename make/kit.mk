# The kit for new bindings: the conformance file, the header in Zig, and the example in Go.

.PHONY: conformance

conformance: venv
	$(IN_ENV) python scripts/conformance/cases.py
