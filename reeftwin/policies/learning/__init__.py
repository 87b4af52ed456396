"""The algorithms, one to a file, and the records that a training keeps."""
