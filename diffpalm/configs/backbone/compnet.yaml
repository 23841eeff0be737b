# CompNet's learnable Gabor filters; config=compnet adds the rest of its recipe
name: compnet
dropout: 0.25       # dropout on a whole-image embedding (parts=1)
