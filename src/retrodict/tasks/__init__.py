"""Instruments: what their data mean, what is wrong with them, and the defaults that suit them."""
