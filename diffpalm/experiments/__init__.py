"""The arms of `pipeline`, and their table."""
