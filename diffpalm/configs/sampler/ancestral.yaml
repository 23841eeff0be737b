# DDPM's sampler, on as many of the 1000 times as steps= asks for
name: ancestral
spacing: 3.0    # times are 999·u^spacing; a larger value spends more steps on fine detail
grain: 0.85     # how much of the fine detail that long steps lose is put back; needs a spectral generator
