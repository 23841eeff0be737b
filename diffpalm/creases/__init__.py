"""Palm creases: priors over them, drawing, and extraction from images."""
