# CompNet (Liang et al., 2021) with its own loss and optimiser, and none of our additions but the augmentation.
backbone: compnet
align: 0.0
local_contrast: 0.0
parts: 1
views: 1
whiten: 0
quality_head: false
loss: arcface
margin: 0.5
logit_scale: 30
sampled_classes: 1000000
orientations: 1
augment: {damage: 0}
optimizer: adamw
lr: 1.0e-3
weight_decay: 0.0
