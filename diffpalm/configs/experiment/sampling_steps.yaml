# @package _global_
# Not in the paper: what few sampling steps cost. The last arm takes 250 times as long to generate.
arms:
  - {label: one pass, stages: {generate: {steps: 1}}}
  - {label: 4 steps, stages: {generate: {steps: 4}}}
  - {label: 250 steps, stages: {generate: {steps: 250}}}
