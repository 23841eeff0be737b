"""Images, datasets and labels on disk."""
