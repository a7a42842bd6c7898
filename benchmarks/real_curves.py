"""The real decays and spectra in ../shared/data/curves, with nothing but their files given."""

from pathlib import Path

import numpy as np

import retrodict as rd

FOLDER = Path(__file__).parents[2] / "shared" / "data" / "curves"
GAMMA_LINES = np.array([609.3, 661.5, 1173.2, 1332.5, 1460.8, 2614.7])
# NIST's certified amplitudes and rates, and then their standard deviations.
LANCZOS = np.array([[0.086816, 0.84401, 1.58257], [0.95498, 2.95160, 4.98636]])
LANCZOS_ERRORS = np.array([[0.017198, 0.041489, 0.058372], [0.097042, 0.107663, 0.034436]])


def lanczos(seed, **options):
    """The components' distances from the certified values, in certified deviations."""
    curve = rd.read_curve(FOLDER / "nist" / "Lanczos3.dat")
    found = rd.fit_decay(curve.x, curve.y, seed=seed, **options)
    table = found.components
    if len(table) != 3:
        return found, np.inf
    return found, abs(
        (np.array([table["amplitude"], table["rate"]]) - LANCZOS) / LANCZOS_ERRORS
    ).max()


def atto550():
    """Also Pearson's chi² for each channel that is not empty."""
    curve, irf = (
        rd.read_curve(FOLDER / "tcspc_lifefit" / n) for n in ("Atto550_DNA.txt", "irf.txt")
    )
    found = rd.fit_decay(curve.x, curve.y, irf=irf.y)
    lit = curve.y > 0
    return found, np.sum((curve.y - found.fit)[lit] ** 2 / found.fit[lit]) / lit.sum()


def radii():
    """At each of eight angles."""
    curve = rd.read_curve(FOLDER / "dls" / "MW002-03_0001.ASC", y="all")
    known = {
        name: curve.facts[name] for name in ("wavelength", "temperature", "viscosity", "index")
    }
    scattering = [rd.Scattering(angle, **known) for angle in curve.facts["angle"]]
    found = rd.fit_decay(curve.x, curve.y, scattering=scattering)
    return np.array([one.parameters["radius"][0] for one in found])


def gamma_rays(low=0, high=np.inf):
    """Also how far the strongest component near each known line, in this range, is from it."""
    curve = rd.read_curve(FOLDER / "lines" / "Mendocino.Spe")
    known, used = ((low <= energy) & (energy <= high) for energy in (GAMMA_LINES, curve.x))
    found, lines = rd.fit_lines(curve.x[used], curve.y[used]), GAMMA_LINES[known]
    places, fluxes = (np.array(found.components[name]) for name in ("position", "flux"))
    is_near = abs(places - lines[:, None]) < 3
    return found, places[(is_near * fluxes).argmax(axis=1)] - lines


def cement(method="atoms"):
    """Scatter over rms error, between eight repeats: of the total amplitude, and of three bands."""
    curves = [rd.read_curve(path) for path in sorted((FOLDER / "nmr_cement").glob("*.dps"))]
    found = rd.fit_decay(curves[0].x, [curve.y for curve in curves], method=method)
    bands = (0, np.inf), (0, 0.8), (0.8, 3), (3, np.inf)
    values, errors = np.array([[one.measure(*band) for band in bands] for one in found]).T
    return found, values.std(axis=1, ddof=1) / np.sqrt(np.mean(errors**2, axis=1))


def component_scatter(results):
    """The same ratio for each rate and amplitude, among the repeats with the usual number."""
    usual = np.bincount([len(one.components) for one in results]).argmax()
    tables = [one.components for one in results if len(one.components) == usual]
    return np.ravel(
        [
            np.std([t[name] for t in tables], axis=0, ddof=1)
            / np.sqrt(np.mean([t[f"{name}_error"] ** 2 for t in tables], axis=0))
            for name in ("rate", "amplitude")
        ]
    )


def flashes():
    curves = {path.name: rd.read_curve(path) for path in sorted((FOLDER / "flash").glob("*.CSV"))}
    return {name: rd.fit_decay(curve.x, curve.y) for name, curve in curves.items()}


if __name__ == "__main__":
    np.set_printoptions(precision=2, suppress=True)
    prior = {"rates": (0.1, 100), "baseline": False, "mean_atoms": 3, "mean_amplitude": 1}
    for name, options in ("given", {"sigma": 2.9923e-5, **prior}), ("by default", {}):
        runs = [lanczos(seed, **options) for seed in range(20)]
        chances = np.array([found.p_atoms[3] for found, _ in runs])
        worst = max(distance for _, distance in runs)
        spread = np.quantile(chances, [0, 0.5, 1])
        print(f"Lanczos3, prior {name}: worst {worst:.2f}, P(3 atoms) {spread}")
    print(f"Atto550: Pearson chi² {atto550()[1]:.3f}")
    print("Radii:", radii())
    print("Gamma rays, keV off:", gamma_rays()[1])
    repeats, ratios = cement()
    print("Cement, scatter over error:", ratios, "components", component_scatter(repeats))
    print("  by MEM:", cement("mem")[1])
    for name, found in flashes().items():
        print(name, found, np.array(found.components["lifetime"]))
