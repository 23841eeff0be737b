defaults:
  - shared/device
  - _self_

data: null              # the dataset to assess: a folder of identities or a list file; [a,b] compares several
naming: auto            # how its paths name palms: auto, a rule such as tongji, or a regular expression
rotate: 0               # degrees clockwise that put its fingers up: 0, 90, 180 or 270
check_rois: true        # refuse whole hands and rotated ROIs; false for other pictures, such as faces
real: null              # the real palms that its generator was trained on; null leaves out realism and the leak audit
identities: null        # which palms of real= to use, such as 1-300
split: all              # or the half of real= that the generator saw: train or test; the other half is then unseen=
unseen: null            # real palms that the generator never saw, as a control for the leak audit
unseen_identities: null # which palms of unseen= to use; given alone, it selects from real=
real_naming: auto       # naming, for real= and unseen=
real_rotate: 0          # rotate, for real= and unseen=
baseline: null          # a dataset whose diversity counts as 1, as K = 0 does in the paper; null reports it raw
out: null               # output folder; null derives a name under runs/ from the settings

recogniser: bundled     # scores identities and quality; one trained on real palms is sterner
leak_recogniser: bundled  # runs the leak audit; it must not have been trained on real= itself
threshold: 0.6          # the cosine r of uniqueness and consistency
features: recogniser    # for realism: recogniser, inception_v3, clip, dinov2, or such a model's public name or folder
realism_images: 3000    # most images of each set in FID and CMMD
show_real: false        # put pictures of real palms, and of likely copies of them, in the report
