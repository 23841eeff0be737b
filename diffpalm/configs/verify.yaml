defaults:
  - _self_

probe: null             # an ROI or a hand photo; the first bare argument
gallery: null           # another such image, or a folder or list file of them; the second bare argument
naming: auto            # how the gallery's paths name palms; if no rule fits, each image is a candidate
kind: auto              # roi, photo, or auto: a small square is an ROI, and anything else is searched for a hand
rotate: 0               # degrees clockwise that put the fingers up in ROIs: 0, 90, 180 or 270
check_rois: true        # refuse ROIs whose fingers do not point up
landmarker: ${oc.env:DIFFPALM_LANDMARKER,null}  # for photos, a hand_landmarker.task; null fetches MediaPipe's once

recogniser: bundled     # bundled, an output folder of train_recog, or a weights file
far: 1.0e-4             # the chance of a false match that the stored threshold allows
threshold: null         # a cosine to use in its place; another camera needs its own, which evaluate gives
top: 5                  # how many of a gallery's candidates to list
json: true              # print JSON; false prints lines of text
out: null               # a folder for the result and the settings; null saves nothing

device: cpu             # auto, cpu, cuda, cuda:N or mps
precision: float32      # bf16, float16, float32, or auto for the fastest that the hardware has
compile: false          # true, false, or auto to compile when the job is long enough to repay it
