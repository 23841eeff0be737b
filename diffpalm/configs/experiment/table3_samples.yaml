# @package _global_
# Table 3: more samples of each identity
arms:
  - {label: '${scale.samples[0]} samples', stages: {generate: {samples: '${scale.samples[0]}'}}}
  - {label: '${scale.samples[1]} samples', stages: {generate: {samples: '${scale.samples[1]}'}}}
  - {label: '${scale.samples[2]} samples', stages: {generate: {samples: '${scale.samples[2]}'}}}
  - {label: '${scale.samples[3]} samples', stages: {generate: {samples: '${scale.samples[3]}'}}}
