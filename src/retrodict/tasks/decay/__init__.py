"""Sums of exponentials: flash photolysis, relaxation, light scattering and photon counting."""
