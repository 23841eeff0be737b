defaults:
  - _self_

data: null              # a folder of hand photos; its structure is kept
out: null               # output folder; null derives a name under runs/ from the settings
size: 128               # side of each ROI in pixels
mirror: false           # mirror right hands, so that every thumb is on the left
landmarker: ${oc.env:DIFFPALM_LANDMARKER,null}  # a hand_landmarker.task; null fetches MediaPipe's once and caches it
