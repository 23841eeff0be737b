out: null
device: auto
precision: float32
compile: auto
data: palms
naming: auto
identities: 1-1
split: all
rotate: 0
shots: null
samples: 1
seed: 0
objective: id_booth
family:
  name: palm
  generator: generator.safetensors
  sampling_steps: 8
  recipe:
    recogniser: bundled
    steps: 150
    lr: 0.001
recogniser: recogniser.safetensors
prior_images: 1
rank: 1
steps: 5
lr: 0.05
weight_decay: 0.01
clip: 1.0
