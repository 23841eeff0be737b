# The paper's sizes and recipes at every stage; it needs GPUs
generator: train
seeds: [0, 1, 2]
ids: [2000, 10000, 30000, 60000]
samples: [20, 50, 100, 200]
stages:
  fit_creases: {config: paper}
  train_diffusion: {config: paper}
  generate: {config: paper}
  train_recog: {config: paper}
  refine: {config: paper}
  fine_tune: {config: paper}
