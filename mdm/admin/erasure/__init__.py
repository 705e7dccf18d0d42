"""Erasing an entity, legal holds, and the export of all that is held on one."""
