defaults:
  - shared/data
  - shared/device
  - _self_

recogniser: bundled     # bundled, an output folder of train_recog, or a weights file
out: null               # the .onnx file, or with data= the .npz file; null derives a name under runs/

data: null              # ROIs to embed, in place of exporting the model: a folder or a list file
