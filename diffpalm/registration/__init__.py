"""Registered matching: dense descriptors, the search for the pose between two palms, and their score."""
