# Wider than tiny, for a GPU or a long run
widths: [64, 96, 128, 160]
blocks: 1
patch: 2
attention_levels: []
learned_variance: false
spectral: true
dropout: 0.1
