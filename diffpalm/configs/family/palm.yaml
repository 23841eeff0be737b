# Our palm generator, conditioned on each identity's extracted creases
name: palm
generator: bundled    # bundled, an output folder of train_diffusion, or a weights file
sampling_steps: 8     # network passes an image
recipe: {recogniser: bundled, steps: 150, lr: 5.0e-3, check_rois: true}  # the defaults of those keys
