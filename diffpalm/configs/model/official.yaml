# As the authors released it: attention in the middle only, learned variance
widths: [64, 64, 128, 192, 256]
blocks: 2
patch: 1
attention_levels: []
learned_variance: true
spectral: false
dropout: 0.2
