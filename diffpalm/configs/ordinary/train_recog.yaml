# A yardstick for datasets. It stands for a lab's own model: five convolutions and one ArcFace embedding.
backbone: {name: compact, widths: [32, 64, 128, 128], depths: [1, 1, 1, 2]}
held_out: 0.0
align: 0.0
local_contrast: 0.0
parts: 1
views: 1
whiten: 0
quality_head: false
loss: arcface
margin: 0.5
logit_scale: 32
sampled_classes: 1000000
orientations: 1
augment: {turn: 4, shift: 0.05, scale: 0, warp: 0, light: 0.3, blur: 0, noise: 0, damage: 0}
steps: 1200
batch_size: 96
optimizer: adamw
lr: 2.0e-3
weight_decay: 0.05
