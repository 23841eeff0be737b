# A few minutes an arm and seed on two cores, with the bundled generator and our recipes
generator: bundled
seeds: [0, 1]
ids: [250, 500, 1000, 2000]   # the identity counts that scaling compares
samples: [2, 4, 8, 16]        # and the sample counts
stages:
  train_diffusion: {minutes: 20}
  generate: {ids: 500, samples: 4}
  train_recog: {steps: 600}
  refine: {steps: 200}
  fine_tune: {steps: 400}
