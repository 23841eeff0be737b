# ArcFace's modified ResNet-18, the paper's
name: iresnet
depths: [2, 2, 2, 2]
dropout: 0.0
