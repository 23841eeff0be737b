# @package _global_
# Not in the paper: FlowPalm's deformation of each sample
arms:
  - {label: none, stages: {generate: {deform: 0}}}
  - {label: as measured, stages: {generate: {deform: 1}}}
