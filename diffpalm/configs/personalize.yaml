defaults:
  - family: palm
  - _self_
  - overlay: null
  - dataset: null

data: null              # a few square images of each identity: a folder or a list file
naming: auto            # how paths name identities: auto, a rule such as tongji, or a regular expression
identities: null        # which identities to use, such as 1-20; null uses all
split: all              # all, or one half of the identities: train or test
rotate: 0               # degrees clockwise that put the fingers up: 0, 90, 180 or 270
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

device: auto            # auto, cpu, cuda, cuda:N or mps
precision: auto         # bf16, float16, float32, or auto for the fastest that the hardware has
compile: auto           # true compiles the denoiser; auto does not
