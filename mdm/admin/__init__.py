"""Looking after a hub: init, backup, erasure, check, reports and housekeeping."""
