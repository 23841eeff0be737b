# The paper's three quartics, with branches and fine wrinkles, on left and right hands
name: hand
joint: true       # draw the quartics from one Gaussian, so that they seldom cross; false draws each alone, as the paper does
wrinkles: 70      # branches and wrinkles on an average palm
right_hands: 0.5  # share of the palms with the thumb on the right
