"""Small lenses whose shear is known in closed form."""

import numpy as np

#: The side of the field, the lens's place, its central convergence and its deviation.
SIDE, PLACE, HEIGHT, WIDTH = 8.0, 1.1 - 0.7j, 0.45, 0.8


def gaussian_lens(place, centre=PLACE, height=HEIGHT, width=WIDTH):
    """The convergence, and the shear: its tangential part is the mean inside less the local."""
    half_square = abs(place - centre) ** 2 / (2 * width**2) + 1e-12
    local, inside = height * np.exp(-half_square), -height * np.expm1(-half_square) / half_square
    return local, (local - inside) * np.exp(2j * np.angle(place - centre))


def mass_within(radius):
    return 2 * np.pi * WIDTH**2 * HEIGHT * -np.expm1(-(radius**2) / (2 * WIDTH**2))


def galaxies(count=900, sigma=0.1, seed=0, efficiency=1.0, **lens):
    """Places and ellipticities, both complex."""
    rng = np.random.default_rng(seed)
    place = SIDE * (rng.random(count) - 0.5 + 1j * (rng.random(count) - 0.5))
    convergence, shear = gaussian_lens(place, **lens)
    noise = sigma * (rng.normal(size=count) + 1j * rng.normal(size=count))
    return place, efficiency * shear / (1 - efficiency * convergence) + noise


def on_the_sky(place, e, centre):
    """ra, dec, and the ellipticities in the local west and north, for arcminutes about `centre`."""
    from astropy import units
    from astropy.coordinates import SkyCoord

    middle, bearing = SkyCoord(*centre, unit="deg"), np.angle(place) - np.pi / 2
    there = middle.directional_offset_by(bearing * units.rad, abs(place) * units.arcmin)
    # A shape keeps its angle to the great circle from the centre.
    turn = there.position_angle(middle).rad - bearing
    return there.ra.deg, there.dec.deg, e * np.exp(2j * turn)
