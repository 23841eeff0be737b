# @package _global_
# PolyU II, 388 palms, split 1:1
data: datasets/polyu
naming: polyu
rotate: 90
split: auto
