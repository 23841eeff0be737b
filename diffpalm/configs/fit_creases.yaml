defaults:
  - shared/data
  - _self_
  - dataset: null

data: null              # palm ROIs whose creases are traced for prior=mixture; null fits it to the labels

labels: null            # labelled lines for prior=hand, polynomial and joint, in a JSON file or a LabelMe folder; null keeps the bundled fit
outlier_fence: 1.5      # leave out lines with a coefficient this many interquartile ranges out; null keeps all
out: null               # output folder; null derives a name under runs/ from the settings
