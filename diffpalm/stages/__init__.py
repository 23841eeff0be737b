"""The work behind each command. It imports torch, so commands load it only once their settings pass."""
