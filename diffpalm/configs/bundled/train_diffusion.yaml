# The bundled generator's denoiser. Give it the model card's five sets as data=.
held_out: 0.0
zoom: [1.0, 1.2]
sparse_creases: 0.3
batch_size: 128
minutes: 1.25
