# Any number of quartic strokes, from a mixture fitted to the creases of real palms
name: mixture
min_wrinkles: 0   # fewest straight wrinkles on a palm
max_wrinkles: 4   # most straight wrinkles on a palm
