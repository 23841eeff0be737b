device: auto            # auto, cpu, cuda, cuda:N or mps
precision: auto         # bf16, float16, float32, or auto for the fastest that the hardware has
compile: auto           # true, false, or auto to compile when the job is long enough to repay it
