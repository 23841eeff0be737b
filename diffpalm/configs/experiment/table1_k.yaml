# @package _global_
# Table 1: how many steps share their noise
arms:
  - {label: K = 0, paper: 0.5151, stages: {generate: {K: 0}}}
  - {label: K = 200, paper: 0.8113, stages: {generate: {K: 200}}}
  - {label: K = 500, paper: 0.9460, stages: {generate: {K: 500}}}
  - {label: K = 800, paper: 0.8592, stages: {generate: {K: 800}}}
