"""The Python API. It reads the commands' YAML for its defaults, and calls the code that they call."""
