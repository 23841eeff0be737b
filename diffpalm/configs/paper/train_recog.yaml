# Diff-Palm §4.1. Clipping at 5 is insightface's. If it collapses on your data, add margin_warmup=0.4.
backbone: resnet18
held_out: 0.0
size: 112
colour: rgb
align: 0.0
local_contrast: 0.0
parts: 1
views: 1
whiten: 0
quality_head: false
loss: arcface
margin: 0.5
logit_scale: 64
margin_warmup: 0.0
sampled_classes: 1000000
orientations: 2
augment: {turn: 0, shift: 0, scale: 0, warp: 0, light: 0, blur: 0, noise: 0, damage: 0, rand_ops: 4, rand_magnitude: 4}
epochs: 20
batch_size: 256
optimizer: sgd
lr: 0.1
weight_decay: 5.0e-4
warmup: 0.0
cooldown: 0.0
lr_drops: [0.35, 0.75]  # after epochs 7 and 15 of 20
clip: 5.0
ema: 0.0
