# ID-Booth §B, for faces. It leaves the margin, scale, batch and longest run unsaid; those here are common for CosFace.
# Give it pairs=lfw.bin to stop as the paper does. For palms, add augment.mirror=false.
check_rois: false
validation: {check_rois: false}
backbone: {name: iresnet, depths: [2, 2, 2, 2], dropout: 0.4}
size: 112
colour: rgb
align: 0.0
local_contrast: 0.0
parts: 1
views: 1
whiten: 0
quality_head: false
loss: cosface
margin: 0.35
logit_scale: 64
margin_warmup: 0.0
sampled_classes: 1000000
orientations: 1
augment: {mirror: true, turn: 0, shift: 0, scale: 0, warp: 0, light: 0, blur: 0, noise: 0, damage: 0, rand_ops: 4, rand_magnitude: 16}
epochs: 40
patience: 5
batch_size: 128
optimizer: sgd
lr: 0.1
weight_decay: 5.0e-4
warmup: 0.0
cooldown: 0.0
lr_drops: [0.55, 0.75, 0.875]  # after epochs 22, 30 and 35 of 40
clip: 5.0
ema: 0.0
