defaults:
  - scale: cpu
  - shared/device
  - _self_
  - experiment: headline

data: datasets/tongji       # the real palms: a folder or a list file
naming: auto                # how its paths name palms
rotate: 0                   # degrees clockwise that put the fingers up
check_rois: true            # refuse whole hands and rotated ROIs; false for other pictures, such as faces
train_identities: 1-300     # real palms that generators and recognisers may train on
test_identities: 301-450    # real palms to score on
split: all                  # auto takes the two halves that split=train and split=test give elsewhere, in place of those keys
test_data: null             # more test sets, each scored whole in columns of its own: a folder, a list file, or [a,b]
test_naming: auto           # naming, for those
test_rotate: 0              # rotate, for those
baselines: null             # more rows, which train nothing: any of evaluate's recognisers, such as [bundled,bocv,runs/r]
labels: null                # crease labels for the polynomial and joint priors; null keeps the bundled fit
generator: ${scale.generator}  # bundled, a trained generator, or train to make one from the training palms
seeds: ${scale.seeds}       # each arm runs once with each seed, which fixes its dataset and its recogniser
disturb: true               # also score the test palms shifted, turned, scaled, blurred and relit
out: null                   # folder for the table and the plot; the stages keep their own under runs/

config_dir: null            # a folder with group files of your own, such as experiment/mine.yaml or prior/mine.yaml
arms: ???                   # the rows of the table, set by experiment=
stages:                     # settings for every arm, by command, such as +stages.generate.steps=32
  fit_creases: {}
  train_diffusion: {}
  generate: {}
  train_recog: {}
  regenerate: {K: 250}      # for arms with refine: a second dataset, with these over generate's settings
  refine: {init_lr_factor: 0.5, margin_warmup: 0.0}  # and more training on it
  fine_tune: {}
  evaluate: {}
