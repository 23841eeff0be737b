defaults:
  - shared/device
  - _self_

gallery: null           # the .gallery file to make or change; the first bare argument
add: null               # an ROI or a hand photo, or a folder or list file of them; the second bare argument
identity: null          # the palm that all of add= shows; null reads the palms from its paths
remove: null            # a palm to take out first, or several as [a,b]
naming: auto            # how the paths in add= name palms
kind: auto              # roi, photo, or auto: a square that shows a palm is an ROI, and anything else is searched for a hand
rotate: 0               # degrees clockwise that put the fingers up in ROIs: 0, 90, 180 or 270
check_rois: true        # refuse ROIs whose fingers do not point up
landmarker: ${oc.env:DIFFPALM_LANDMARKER,null}  # for photos, a hand_landmarker.task; null fetches MediaPipe's once

mirror: null            # mirror photos of right hands; null does as the gallery does, or as extract_roi did to add=
matcher: auto           # for a new gallery: cosine keeps 0.5 kB of each image and serves only that matcher; otherwise 42 kB
recogniser: bundled     # for a new gallery: bundled, an output folder of train_recog, calibrate or adapt, or a weights file

precision: float32      # as verify's, so that templates do not depend on the hardware
