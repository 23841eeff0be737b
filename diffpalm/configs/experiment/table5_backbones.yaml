# @package _global_
# Table 5: backbones, on the same synthetic palms
arms:
  - {label: compact, stages: {train_recog: {backbone: compact}}}
  - {label: ResNet-18, paper: 0.9460, stages: {train_recog: {backbone: resnet18}}}
  - {label: ResNet-50, paper: 0.9577, stages: {train_recog: {backbone: resnet50}}}
  - {label: MobileFaceNet, paper: 0.9409, stages: {train_recog: {backbone: mobilefacenet}}}
  - {label: ViT-t, paper: 0.7792, stages: {train_recog: {backbone: vit_t}}}
