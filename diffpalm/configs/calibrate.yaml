defaults:
  - shared/data
  - shared/device
  - _self_

recogniser: bundled     # bundled, an output folder of train_recog, or a weights file
data: null              # labelled ROIs of at least 30 real palms that it was not trained on, and none of your test palms
out: null               # output folder; null derives a name under runs/ from the settings
