defaults:
  - shared/data
  - shared/device
  - _self_

recogniser: bundled     # bundled, an output folder of train_recog, or a weights file
data: null              # ROIs of at least 30 palms from your camera, and none of your test palms; no labels are read
out: null               # output folder; null derives a name under runs/ from the settings

directions: 100         # directions of the embedding to whiten, up to half as many as there are palms
most_images: 3000       # of more images than this, an even sample is used
