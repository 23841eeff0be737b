"""Embedding, scoring and matching palms."""
