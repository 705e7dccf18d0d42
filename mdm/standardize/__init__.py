"""Parses and normalizes names, addresses and other values, so that they can be compared."""

from mdm.standardize.conventions import Conventions, infer_conventions
from mdm.standardize.nicknames import full_forms
from mdm.standardize.standardizer import Standardizer
from mdm.standardize.values import Standardized, ValueStandardizer

__all__ = ["Conventions", "Standardized", "Standardizer", "ValueStandardizer", "full_forms", "infer_conventions"]
