"""Great Expectations suites and custom rules."""

import os

# Great Expectations reads these when it is imported. The product calls no host that its user did not name.
os.environ["GX_ANALYTICS_ENABLED"] = "false"
os.environ.setdefault("DO_NOT_TRACK", "1")
