"""Recognisers: backbones, margin losses and augmentation."""
