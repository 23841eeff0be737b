# @package _global_
# IITD, 460 palms; the paper only trains on it
data: datasets/iitd
naming: iitd
split: all
