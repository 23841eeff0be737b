defaults:
  - family: palm
  - shared/data
  - shared/device
  - _self_
  - dataset: null

data: null              # a few square images of each identity: a folder or a list file
check_rois: ${family.recipe.check_rois}  # refuse whole hands and rotated ROIs; false for faces
shots: null             # use only the first few images of each identity; null uses all
samples: 21             # new images of each identity
seed: 0                 # fixes every adapter and image
out: null               # output folder; null derives a name under runs/ from the settings

objective: id_booth     # dreambooth, portraitbooth (adds the identity loss) or id_booth (adds the triplet loss)
recogniser: ${family.recipe.recogniser}  # in the loss: bundled or an output of train_recog; for faces also timm's hf-hub:NAME
prior_images: 200       # strangers made by the base model, which keep the adapter from forgetting them
rank: 4                 # of the LoRA adapter
steps: ${family.recipe.steps}  # training steps for each identity; 0 samples from the base model
lr: ${family.recipe.lr}  # AdamW's first rate, which falls along a cosine
weight_decay: 0.01      # weight decay
clip: 1.0               # largest gradient norm
