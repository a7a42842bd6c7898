"""Separating the components of the microwave sky."""
