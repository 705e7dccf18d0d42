"""Accounts, masking and the audit log. Start at `guard.Access`."""
