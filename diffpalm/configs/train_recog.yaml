defaults:
  - backbone: compact
  - shared/data
  - shared/device
  - _self_
  - dataset: null

data: null              # a folder, a list file, or several as [a,b]; null takes what generate makes by default
held_out: 0.05          # share of the identities (200 at most) set aside to validate and to calibrate thresholds
validation:             # other palms for that job, in place of held_out; never give test palms
  data: null
  naming: auto
  identities: null
  split: all
  rotate: 0
  check_rois: true
pairs: null             # also validate on a pairs.txt beside its images, or an insightface .bin; never a test set
out: null               # output folder; null derives a name under runs/ from the settings

init: null              # a recogniser to fine-tune: bundled, an output folder or a file; its keys down to quality_head become the defaults
size: 128               # image side in pixels
colour: grey            # grey or rgb
align: 0.8              # move each palm this share of the way to a standard pose that it learns; 0 turns it off
aligner: null           # take the aligner of this recogniser, such as bundled, in place of learning one; the next two keys follow it
align_turn: true        # also turn and scale it
aligner_width: 48       # channels of the network that finds the palm
local_contrast: 4.0     # σ in pixels of the local contrast normalisation; 0 turns it off
parts: 3                # embed parts × parts overlapping windows; 1 uses the backbone's own 512-d head
part_size: 96           # numbers in each part's embedding
views: 4                # join the embeddings of this many orientations of each image: 1, 2, 4 or 8
whiten: 384             # directions of the embedding to whiten, fitted when training ends; 0 turns it off
quality_head: true      # also learn to score each image's quality (CR-FIQA), which assess reports

loss: cosface           # cosface or arcface
margin: 0.45            # the margin m
logit_scale: 24         # the scale s
margin_warmup: 0.4      # share of the run over which the margin rises from 0
sampled_classes: 1024   # with more classes than this, each step compares with a sample (Partial FC)
orientations: 2         # identities made of each palm: 2 adds its mirror, 4 transposes both, 8 turns those by 180°
augment:                # random changes to each training image
  mirror: false         # mirror half of the images under their own label: for faces, never for palms
  turn: 3.5             # largest turn in degrees
  shift: 0.04           # largest shift, as a share of the side
  scale: 0.04           # largest change of size
  warp: 0.015           # largest smooth displacement, as a share of the side
  light: 0.3            # largest change of log gamma, and of log brightness across the image
  blur: 0.8             # largest blur, as σ in pixels
  noise: 0.03           # strongest noise, as a share of the image's own deviation
  damage: 0.06          # share of images that are heavily blurred or noisy, so that quality_head learns of them
  rand_ops: 0           # RandAugment's number of operations
  rand_magnitude: 4     # RandAugment's magnitude, of 30

epochs: 20              # passes over the data; each shows every orientation of every image
steps: null             # train for this many steps instead
minutes: null           # or for this long
patience: null          # stop after this many epochs with no gain on pairs, or else in validation EER, and keep the best
batch_size: 128         # images a step, over all ranks
micro_batch: null       # most images in one pass, if memory runs out; batch normalisation then sees that many
optimizer: muon         # adamw, sgd, or muon (AdamW, with Muon on the wide convolutions)
lr: 4.0e-3              # peak learning rate
init_lr_factor: 0.3     # multiplies lr when fine-tuning from init, or from a pretrained backbone
weight_decay: 0.1       # weight decay
warmup: 0.03            # share of the run over which the rate rises
cooldown: 0.8           # share of the run, at its end, over which the rate falls to 0
lr_drops: []            # shares of the run at which the rate drops tenfold
clip: 5.0               # largest gradient norm; null for no limit
ema: 0.99               # decay of the weight average that is saved; 0 saves the last weights
seed: 0                 # fixes the initial weights and every batch
save_minutes: 2         # minutes between checkpoints, each with a validation
cache: null             # a folder, best on each machine's own disk, in which the decoded images are kept for later runs
