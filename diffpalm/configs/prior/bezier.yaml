# The paper's baseline: PCE-Palm's quadratic Bézier curves
name: bezier
