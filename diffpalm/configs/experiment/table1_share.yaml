# @package _global_
# Table 1: the first K steps against the last K
arms:
  - {label: first 500, paper: 0.5136, stages: {generate: {share: first}}}
  - {label: last 500, paper: 0.9460, stages: {generate: {share: last}}}
