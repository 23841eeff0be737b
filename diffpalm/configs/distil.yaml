defaults:
  - shared/data
  - shared/device
  - _self_
  - dataset: null

generator: null         # a standardised generator: bundled, an output folder of train_diffusion, or a weights file
data: null              # the palm ROIs that it was trained on, with its cameras in the same order; or other cameras, to replace those
out: null               # output folder; null derives a name under runs/ from the settings

features: timm/resnet18.a1_in1k  # a pretrained CNN whose features the critic also sees: a timm name, a folder, or null
style_weight: 0.2       # weight of the loss that holds each image to its creases and its style
fidelity: 0.8           # how closely an image follows its creases, where a real one follows its own by 1; the rest is invented
distinctness: 30.0      # weight of the loss that keeps identities from sharing lines or texture

steps: 12000            # training steps
minutes: null           # train for this long instead of counting steps
batch_size: 40          # real images a step, over all ranks, and as many made ones
micro_batch: null       # most images in one pass; lower it if memory runs out
optimizer: adamw        # adamw, sgd, or muon (AdamW, with Muon on the wide convolutions)
lr: 5.0e-4              # peak learning rate, of the student and the critic
weight_decay: 0.0       # weight decay
warmup: 0.02            # share of the run over which the rate rises
cooldown: 0.4           # share of the run, at its end, over which the rate falls to 0
lr_drops: []            # shares of the run at which the rate drops tenfold
clip: null              # largest gradient norm; null for no limit
ema: 0.998              # decay of the weight average that is saved
seed: 0                 # fixes the critic's initial weights and every batch
save_minutes: 5         # minutes between checkpoints, each with a sample grid
cache: null             # a folder, best on each machine's own disk, in which the decoded images are kept for later runs
