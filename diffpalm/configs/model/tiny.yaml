# The bundled generator's network, sized for a CPU
widths: [32, 64, 96, 128] # channels at each resolution
blocks: 1                 # residual blocks at each resolution
patch: 2                  # side of the pixel patches that it works on
attention_levels: []      # resolutions with attention, from 0; the middle always has it
learned_variance: false   # also predict each step's variance
spectral: true            # whiten by the data's power spectrum, and predict only what a linear filter misses
dropout: 0.0              # dropout inside the blocks
