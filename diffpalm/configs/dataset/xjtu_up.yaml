# @package _global_
# XJTU-UP, 200 palms, split 1:1
data: datasets/xjtu_up
naming: xjtu_up
split: auto
