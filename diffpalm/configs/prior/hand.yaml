# The paper's three quartics, with branches and fine wrinkles, on left and right hands
name: hand
wrinkles: 55      # branches and wrinkles on an average palm
right_hands: 0.5  # share of the palms with the thumb on the right
