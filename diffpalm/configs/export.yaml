defaults:
  - _self_
  - overlay: null

recogniser: bundled     # bundled, an output folder of train_recog, or a weights file
out: null               # the .onnx file, or with data= the .npz file; null derives a name under runs/

data: null              # ROIs to embed, in place of exporting the model: a folder or a list file
naming: auto            # how paths name palms: auto, a rule such as tongji, or a regular expression
identities: null        # which palms to use, such as 301-450; null uses all
split: all              # all, or one half of the identities: train or test
rotate: 0               # degrees clockwise that put the fingers up: 0, 90, 180 or 270

device: auto            # for embeddings: auto, cpu, cuda, cuda:N or mps
precision: auto         # bf16, float16, float32, or auto for the fastest that the hardware has
compile: auto           # true, false, or auto to compile when the job is long enough to repay it
