"""Fits a sum of waves."""
