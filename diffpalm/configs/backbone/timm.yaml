# Any of timm's networks, chosen as in backbone=timm/resnet18.a1_in1k
name: timm
model: timm/resnet18.a1_in1k
pretrained: true    # start from timm's weights, at lr × init_lr_factor
dropout: 0.0        # dropout before a whole-image embedding (parts=1)
