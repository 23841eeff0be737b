"""The conditional diffusion model and K-step noise sharing."""
