# @package _global_
# Tongji, 600 palms, split 1:1
data: datasets/tongji
naming: tongji
split: auto
