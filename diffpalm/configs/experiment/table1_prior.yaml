# @package _global_
# Table 1: Bézier against polynomial creases, and our three priors
arms:
  - {label: Bézier, paper: 0.7246, stages: {generate: {prior: bezier}}}
  - {label: polynomial, paper: 0.9460, stages: {generate: {prior: polynomial}}}
  - {label: joint, stages: {generate: {prior: joint}}}
  - {label: hand, stages: {generate: {prior: hand}}}
  - {label: mixture, stages: {generate: {prior: mixture}}}
