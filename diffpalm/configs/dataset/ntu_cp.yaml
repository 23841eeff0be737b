# @package _global_
# NTU-CP-v1 as a folder a palm or a list file; the paper only trains on it
data: datasets/ntu_cp
naming: folders
split: all
