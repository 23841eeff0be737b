defaults:
  - _self_
  - overlay: null

labels: null            # a JSON file of {"palms": [[life, head, heart], ...]}, or a folder of LabelMe files
outlier_fence: 1.5      # leave out lines with a coefficient this many interquartile ranges out; null keeps all
out: null               # output folder; null derives a name under runs/ from the settings
