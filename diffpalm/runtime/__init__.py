"""Devices, precision, ranks, signals and seeding."""
