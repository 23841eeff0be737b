"""From hand photos on disk to ROIs."""
