# @package _global_
# Table 1: the spread of the creases
arms:
  - {label: γ = 0.25, paper: 0.8410, stages: {generate: {gamma: 0.25}}}
  - {label: γ = 0.5, paper: 0.8700, stages: {generate: {gamma: 0.5}}}
  - {label: γ = 1, paper: 0.9460, stages: {generate: {gamma: 1}}}
  - {label: γ = 2, paper: 0.9162, stages: {generate: {gamma: 2}}}
  - {label: γ = 4, paper: 0.8662, stages: {generate: {gamma: 4}}}
