# @package _global_
# Table 3: more identities
arms:
  - {label: '${scale.ids[0]} identities', stages: {generate: {ids: '${scale.ids[0]}'}}}
  - {label: '${scale.ids[1]} identities', stages: {generate: {ids: '${scale.ids[1]}'}}}
  - {label: '${scale.ids[2]} identities', stages: {generate: {ids: '${scale.ids[2]}'}}}
  - {label: '${scale.ids[3]} identities', stages: {generate: {ids: '${scale.ids[3]}'}}}
