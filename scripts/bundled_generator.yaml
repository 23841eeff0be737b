# The bundled generator, for scripts/train_generator.py. The model card says where its palms come from.
palms:
  data: [datasets/tongji, datasets/tongji_colour, datasets/polyu_ms, rois/nigeria, rois/hands11k]
  identities: [1-300, null, 1-250, 1-300, null]
  rotate: [0, 90, 90, 0, 0]
train_diffusion: {config: bundled, minutes: null, steps: 1442}
distil:
  - {steps: 10066, distinctness: 0}
  # That paints one texture on all PolyU-MS palms, and the distinctness loss undoes it.
  - {steps: 292, batch_size: 8, lr: 2.0e-4, ema: 0.97, warmup: 0.1, seed: 1}
