# A small plain CNN that suits a CPU; the bundled recogniser's
name: compact
widths: [16, 48, 96, 192]   # channels after each halving of the image
depths: [1, 1, 2, 2]        # convolutions at each width
dropout: 0.0                # dropout before a whole-image embedding (parts=1)
