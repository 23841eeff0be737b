# Diff-Palm §4.1. What the paper leaves unsaid (stretch, zoom, mirror, decay) follows the authors' release or AdamW's default.
model: paper
colour: rgb
prediction: eps
held_out: 0.0
zoom: [1.09375, 1.09375]
crease_dropout: 0.0
sparse_creases: 0.0
time_bias: 1.0
steps: 30000
batch_size: 64
optimizer: adamw
lr: 1.0e-4
weight_decay: 0.01
warmup: 0.0
cooldown: 0.0
clip: null
ema: 0.9999
