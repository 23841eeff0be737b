defaults:
  - model: tiny
  - shared/data
  - shared/device
  - _self_
  - dataset: null

data: null              # palm ROIs: a folder, a list file, or several as [a,b]
held_out: 0.02          # share of the identities set aside for the held-out loss
out: null               # output folder; null derives a name under runs/ from the settings

size: 128               # image side in pixels
colour: auto            # grey, rgb, or auto for colour if the data or init has it
prediction: v           # what the network predicts: v or eps
init: null              # a generator to start from: bundled, an output folder or a file; its keys become the defaults

standardise: null       # learn each dataset as a camera, without each image's tone and contrast, which generate draws back; null does so for colour
stretch: true           # otherwise, stretch each image to the full range
zoom: [1.0, 1.1]        # each image is enlarged by a factor in this range, then cropped at random
mirror: true            # mirror half of the images
crease_dropout: 0.1     # share of images shown with no crease map
sparse_creases: 0.8     # share of the maps cut down to their long lines, as drawn maps are
time_bias: 2.5          # train on times 1000·u^time_bias, u uniform; 1 is the paper's

steps: 20000            # training steps
minutes: null           # train for this long instead of counting steps
batch_size: 16          # images a step, over all ranks
micro_batch: null       # most images in one pass; lower it if memory runs out
optimizer: muon         # adamw, sgd, or muon (AdamW, with Muon on the wide convolutions)
lr: 2.0e-3              # peak learning rate
weight_decay: 0.05      # weight decay
warmup: 0.01            # share of the run over which the rate rises
cooldown: 0.7           # share of the run, at its end, over which the rate falls to 0
lr_drops: []            # shares of the run at which the rate drops tenfold
clip: 1.0               # largest gradient norm; null for no limit
ema: 0.999              # decay of the weight average that is saved
seed: 0                 # fixes the initial weights and every batch
save_minutes: 5         # minutes between checkpoints, each with a held-out loss and a sample grid
cache: null             # a folder, best on each machine's own disk, in which the decoded images are kept for later runs
