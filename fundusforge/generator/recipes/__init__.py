"""What can be set: parameters, their distributions, populations and cameras."""
