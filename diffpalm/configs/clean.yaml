defaults:
  - shared/data
  - _self_

files: null             # a weights file, a prior.json, or a folder to search; the bare argument
data: null              # the real palms that went into them, or more than those; null leaves them unrecorded
check_rois: false       # the images are only fingerprinted, so how they lie does not matter
