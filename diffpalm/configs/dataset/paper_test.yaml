# @package _global_
# The paper's five test sets
data: [datasets/casia, datasets/polyu, datasets/tongji, datasets/mpd, datasets/xjtu_up]
naming: [casia, polyu, tongji, mpd, xjtu_up]
rotate: [0, 90, 0, 0, 0]
split: test
