# Diff-Palm §4.1: 2,000 identities of 20 images, each with all 1000 steps.
ids: 2000
samples: 20
prior: polynomial
gamma: 1.0
K: 500
steps: 1000
capture: 0.0
sampler:
  grain: 0.0
