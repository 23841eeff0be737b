# @package _global_
# The paper's real training set: half of five datasets, and all of two
data: [datasets/casia, datasets/polyu, datasets/tongji, datasets/mpd, datasets/xjtu_up, datasets/iitd, datasets/ntu_cp]
naming: [casia, polyu, tongji, mpd, xjtu_up, iitd, folders]
rotate: [0, 90, 0, 0, 0, 0, 0]
split: [train, train, train, train, train, all, all]
