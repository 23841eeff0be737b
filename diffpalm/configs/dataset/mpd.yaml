# @package _global_
# MPD, 400 palms, split 1:1
data: datasets/mpd
naming: mpd
split: auto
