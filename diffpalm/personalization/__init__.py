"""ID-Booth: fine-tuning a diffusion model on a few images of one identity."""
