"""From sources to records: extract, profile and cleanse, and the correction of rejected rows."""
