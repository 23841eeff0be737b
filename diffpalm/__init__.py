"""Synthetic palmprints with Diff-Palm, and the recognisers trained on them."""
