"""Whether the long suites run whole, as in `make test-models-whole`, or only a slice."""

import os

IS_WHOLE = os.environ.get("TENSORX_WHOLE") == "1"
