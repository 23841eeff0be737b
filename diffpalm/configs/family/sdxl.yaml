# Stable Diffusion XL at 1024×1024, for faces, as in the paper
defaults: [sd21, _self_]
model: stabilityai/stable-diffusion-xl-base-1.0
recipe: {steps: 1000}
