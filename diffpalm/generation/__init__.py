"""From identities to a dataset of synthetic palms."""
