"""All that is stored: files, records, weights, priors, lineage, output folders and ONNX."""
