"""Devices, ranks, output folders, stored weights and the training loop."""
