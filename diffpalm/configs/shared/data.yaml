naming: auto            # how paths name palms: auto, a rule such as tongji, a regular expression, or column:2 of a list
identities: null        # which palms to use, such as 1-300 or ann,bob; null uses all
split: all              # all, or one half of the identities: train or test
rotate: 0               # degrees clockwise that put the fingers up: 0, 90, 180 or 270
check_rois: true        # refuse whole hands and rotated ROIs; false for other pictures, such as faces
