# Moves a student that is already trained to your own camera, on a CPU.
minutes: 10
batch_size: 8
lr: 3.0e-4
warmup: 0.1
ema: 0.97
