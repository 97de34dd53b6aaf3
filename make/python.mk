# The Python module.

SUITES += python
LINTS += python

PYTHON_STAGE := $(TARGET)/python

.PHONY: python-stage test-python lint-python

# Lays the package out as the wheel does, for PYTHONPATH=$(PYTHON_STAGE). The module is renamed
# into place, since a running program may have the old one mapped.
python-stage: stage
	PYO3_BUILD_EXTENSION_MODULE=1 PYO3_NO_PYTHON=1 cargo build --release --package tensorx-python
	@mkdir -p "$(PYTHON_STAGE)/tensorx"
	@cd "$(PYTHON_STAGE)/tensorx" && find . \( -name '*.py' -o -name '*.pyi' \) -delete && \
		cp -pR "$(CURDIR)/bindings/python/tensorx/." . && \
		ln -sfn "$(STAGE)/lib" "$(STAGE)/include" "$(STAGE)/share" . && \
		cp "$(TARGET)/release/lib_native.so" _native.partial && mv _native.partial _native.abi3.so

test-python: python-stage
	PYTHONPATH="$(PYTHON_STAGE)" $(PYTEST) bindings/python/tests examples/python

lint-python: python-stage
	cd bindings/python && $(IN_ENV) mypy --strict --package tensorx
	cd "$(PYTHON_STAGE)" && $(IN_ENV) python -m mypy.stubtest tensorx
	MYPYPATH=bindings/python $(IN_ENV) mypy --strict examples/python/tour.py
