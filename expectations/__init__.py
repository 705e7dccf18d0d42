"""Great Expectations suites and custom rules."""

import os

# Its documented switch for usage statistics. The product calls no host that its user did not name.
os.environ["GX_ANALYTICS_ENABLED"] = "false"
