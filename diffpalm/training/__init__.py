"""Fitting the prior, the generator and the recogniser."""
