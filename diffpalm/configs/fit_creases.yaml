defaults:
  - _self_
  - overlay: null
  - dataset: null

data: null              # palm ROIs whose creases are traced for prior=mixture; null fits it to the labels
naming: auto            # how paths name palms: auto, a rule such as tongji, or a regular expression
identities: null        # which palms to use, such as 1-300; null uses all
split: all              # all, or one half of the identities: train or test
rotate: 0               # degrees clockwise that put the fingers up: 0, 90, 180 or 270

labels: null            # labelled lines for prior=polynomial and joint, in a JSON file or a LabelMe folder; null keeps the bundled fit
outlier_fence: 1.5      # leave out lines with a coefficient this many interquartile ranges out; null keeps all
out: null               # output folder; null derives a name under runs/ from the settings
