"""A Gaussian field on the sphere, seen through a mask with uneven noise."""
