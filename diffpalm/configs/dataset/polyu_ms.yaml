# @package _global_
# PolyU multispectral, split 1:1; not in the paper
data: datasets/polyu_ms
naming: polyu_ms
rotate: 90
split: auto
