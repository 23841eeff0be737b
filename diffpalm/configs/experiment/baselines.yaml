# @package _global_
# Nothing is trained: the bundled recogniser beside the classical codes
arms:
  - {label: CompCode, recogniser: compcode}
  - {label: OrdinalCode, recogniser: ordinal}
  - {label: BOCV, recogniser: bocv}
  - {label: bundled, recogniser: bundled}
