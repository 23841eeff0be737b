# As the paper describes it: attention at the last resolution, fixed variance
widths: [64, 64, 128, 192, 256]
blocks: 2
patch: 1
attention_levels: [4]
learned_variance: false
spectral: false
dropout: 0.0
