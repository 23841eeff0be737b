# ArcFace's modified ResNet-50
name: iresnet
depths: [3, 4, 14, 3]
dropout: 0.0
