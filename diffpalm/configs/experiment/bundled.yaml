# @package _global_
# A long training on the default palms, the same recipe and budget on real palms, and the first fine-tuned on those
seeds: [0]
stages:
  generate: {ids: 2000, samples: 4}
  train_recog: {steps: 3000, held_out: 0}
  regenerate: {samples: 2}
  refine: {steps: 600, held_out: 0}
  fine_tune: {steps: 600, held_out: 0}
arms:
  - {label: real, paper: 0.9209, real: true, refine: true, stages: {train_recog: {held_out: 0.05}}}
  - {label: synthetic, paper: 0.9460, refine: true}
  - {label: fine-tuned, paper: 0.9744, refine: true, fine_tune: true}
