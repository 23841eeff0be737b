# One Gaussian over all three quartics and their ends; its lines seldom cross
name: joint
min_wrinkles: 4
max_wrinkles: 8
