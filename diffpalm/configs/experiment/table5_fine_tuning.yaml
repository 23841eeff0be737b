# @package _global_
# Table 5: more identities, then fine-tuned on real palms
arms:
  - {label: '${scale.ids[0]} identities', fine_tune: true, stages: {generate: {ids: '${scale.ids[0]}'}}}
  - {label: '${scale.ids[1]} identities', fine_tune: true, stages: {generate: {ids: '${scale.ids[1]}'}}}
  - {label: '${scale.ids[2]} identities', fine_tune: true, stages: {generate: {ids: '${scale.ids[2]}'}}}
  - {label: '${scale.ids[3]} identities', fine_tune: true, stages: {generate: {ids: '${scale.ids[3]}'}}}
