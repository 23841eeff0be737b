defaults:
  - _self_

probe: null             # an ROI or a hand photo, or a folder of them; the first bare argument
gallery: null           # another such image, a folder or list file of them, a .gallery from enrol or an .npz from export; the second bare argument
naming: auto            # how the gallery's paths name palms; if no rule fits, each image is a candidate
kind: auto              # roi, photo, or auto: a square that shows a palm is an ROI, and anything else is searched for a hand
rotate: 0               # degrees clockwise that put the fingers up in ROIs: 0, 90, 180 or 270
check_rois: true        # refuse ROIs whose fingers do not point up
mirror: null            # mirror photos of right hands, as extract_roi can; null does as was done to the gallery
landmarker: ${oc.env:DIFFPALM_LANDMARKER,null}  # for photos, a hand_landmarker.task; null fetches MediaPipe's once

matcher: auto           # registered, cosine, or auto: registered, unless threshold= is set
recogniser: bundled     # for the cosine and the shortlist: bundled, an output folder of train_recog or adapt, or a weights file
far: null               # the chance that a stranger matches, anyone in a gallery; null takes it from usual_fars
usual_fars: [1.0e-4, 1.0e-3]  # the first of these is taken that the measured rates can keep for a gallery of this size
threshold: null         # a score to use in place of far, as evaluate prints it; a cosine, unless matcher=registered
shortlist: 1000         # in a larger gallery, only this many images with the best cosines go to the registered matcher
top: 5                  # how many of a gallery's candidates to list
json: true              # print JSON; false prints lines of text
out: null               # a folder for the result and the settings; null saves nothing

device: cpu             # auto, cpu, cuda, cuda:N or mps
precision: float32      # bf16, float16, float32, or auto for the fastest that the hardware has
compile: false          # true, false, or auto to compile when the job is long enough to repay it
