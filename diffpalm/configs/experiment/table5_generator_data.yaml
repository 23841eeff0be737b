# @package _global_
# Table 5: a generator trained on a fifth of the data (the paper: 10,000 images of 48,000)
arms:
  - {label: 60 palms, paper: 0.9113, stages: {train_diffusion: {identities: 1-60}}}
  - {label: 300 palms, paper: 0.9460}
generator: train
