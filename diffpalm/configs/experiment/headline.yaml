# @package _global_
# Table 3: real palms, synthetic palms, and synthetic then fine-tuned
arms:
  - {label: real, paper: 0.9209, real: true}
  - {label: synthetic, paper: 0.9460}
  - {label: fine-tuned, paper: 0.9744, fine_tune: true}
