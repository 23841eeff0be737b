defaults:
  - prior: hand
  - sampler: ancestral
  - shared/device
  - _self_

generator: bundled      # bundled, bundled_grey (0.1.0's), an output folder of train_diffusion or distil, a weights file, or the authors' .pt
ids: 100                # identities; the paper uses 2000
samples: 8              # images of each identity; the paper uses 20
seed: 0                 # fixes every palm
out: null               # output folder; null derives a name under runs/ from the settings
shard: null             # pack this many identities into each tar file, as WebDataset reads them; null writes a file for each image

colour: auto            # grey, or auto for what the generator makes
cameras: null           # which of a standardised generator's training sets to imitate, such as [1,4]; null takes each in turn (bundled: [4,5,1,4,5,3])

K: 500                  # how many of the 1000 diffusion steps share their noise within an identity
share: last             # which K steps: last (shared detail, varied style) or first
share_start: false      # also share the starting noise, as the authors' release does
steps: 1                # network passes an image (4 for a generator not distilled, 100 if not spectral); K counts of 1000 still

gamma: 1.0              # spread of the creases: the prior's covariance is multiplied by gamma²
crease_fit: bundled     # the fitted Gaussians: bundled, an output folder of fit_creases, or its prior.json; one from data= makes prior=mixture the default
creases: null           # a folder of your own crease maps (dark on white), one an identity; replaces prior and ids
save_creases: false     # also write each identity's map to creases/

capture: 1.0            # how much the photos of one palm differ in all that follows: 0 for not at all, up to 3
deform: null            # the strength of the cupping alone (FlowPalm); null follows capture
deformation_fit: bundled  # the cupping's fields: bundled, or a file from scripts/fit_capture.py
variation:              # each sample's standard deviations at capture=1; scripts/fit_capture.py measures a camera's
  shift: 0.022          # of the crop, as a share of its side
  turn: 1.3             # in degrees
  scale: 0.026          # of the log of its size
  tilt: 0.018           # of the log of its width, against its height
  rough: 0.15           # share of samples cropped anywhere within an eighth of the side, 8° and 8% of size
  exposure: 0.13        # of the log brightness
  shading: 0.08         # of the log brightness across the image
  white_balance: 0.014  # of the log gain of each colour
  line_depth: 0.19      # of the log depth of the lines, overall and from place to place
  relief: 0.0           # of the bright and dark edges that a slanting light gives the lines
  blotches: 0.0         # of the blood and veins that some lights show, as a share of the image's contrast; half get none
  focus: 0.37           # of the blur's σ, in pixels of 128; half of the samples get none
  noise: 0.05           # of the sensor's noise, as a share of the image's contrast; half get none
  compression: 0.15     # of JPEG's step, as a share of that contrast; half get none

max_similarity: null    # drop identities whose first sample is above this cosine to an earlier one's, or to avoid=
avoid: null             # real palms to keep away from: a folder or a list file
recogniser: bundled     # measures that cosine

batch_size: null        # images in one pass; null suits the device
