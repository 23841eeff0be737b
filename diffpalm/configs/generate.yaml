defaults:
  - prior: mixture
  - sampler: ancestral
  - shared/device
  - _self_

generator: bundled      # bundled, bundled_colour, an output folder of train_diffusion, a weights file, or the authors' .pt
ids: 100                # identities; the paper uses 2000
samples: 8              # images of each identity; the paper uses 20
seed: 0                 # fixes every palm
out: null               # output folder; null derives a name under runs/ from the settings

colour: auto            # grey, or auto for what the generator makes
cameras: null           # which of a standardised generator's training sets to imitate, such as [1,4]; null takes each in turn

K: 500                  # how many of the 1000 diffusion steps share their noise within an identity
share: last             # which K steps: last (shared detail, varied style) or first
share_start: false      # also share the starting noise, as the authors' release does
steps: 4                # network passes an image (100 for a generator that is not spectral); K stays on the 1000-step scale

gamma: 1.0              # spread of the creases: the prior's covariance is multiplied by gamma²
crease_fit: bundled     # the fitted Gaussians: bundled, an output folder of fit_creases, or its prior.json
creases: null           # a folder of your own crease maps (dark on white), one an identity; replaces prior and ids
deform: 0.0             # bend each sample as real photos of one palm differ (FlowPalm); 1 is their strength
deformation_fit: bundled  # the fitted fields: bundled, or a file from scripts/fit_deformations.py
save_creases: false     # also write each identity's map to creases/

max_similarity: null    # drop identities whose first sample is above this cosine to an earlier one's, or to avoid=
avoid: null             # real palms to keep away from: a folder or a list file
recogniser: bundled     # measures that cosine

batch_size: null        # images in one pass; null suits the device
