"""Identity, realism and leak measures of a dataset, with their verdict and page."""
