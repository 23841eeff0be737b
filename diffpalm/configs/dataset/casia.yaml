# @package _global_
# CASIA, 620 palms, split 1:1
data: datasets/casia
naming: casia
split: auto
