# The paper's: three independent quartics, with end points drawn apart
name: polynomial
min_wrinkles: 4   # fewest straight wrinkles on a palm
max_wrinkles: 8   # most straight wrinkles on a palm
