"""Finding x, y and sigma in a table, and what instruments' headers state."""

from pathlib import Path

import numpy as np
import pytest

from retrodict.io.curves import read_curve

REAL = Path(__file__).parents[3] / "shared" / "data" / "curves"
needs_real = pytest.mark.skipif(not REAL.is_dir(), reason="the real curves in ../shared are absent")


@pytest.fixture
def read(tmp_path):
    def read(text, *columns, **options):
        (tmp_path / "curve.txt").write_text(text, "latin-1")
        return read_curve(tmp_path / "curve.txt", *columns, **options)

    return read


@pytest.mark.parametrize(
    ("text", "sigma"),
    [
        ("0.5 9\n1.5 7\n4 8\n", None),
        ("Data: y x\n9 0.5\n7 1.5\n8 4\n", None),
        ("0 0.5 9 -1\n1 1.5 7 1\n2 4 8 0\n", None),
        ("Std,COUNTS,Lag time (ms)\n1,9,0.5\n2,7,1.5\n3,8,4\n", [1, 2, 3]),
        ("channel,energy,counts\n5,0.5,9\n6,1.5,7\n7,4,8\n", None),
        ("name,t,a,a_err,b,b_err\nu,0.5,9,1,0,5\nv,1.5,7,2,0,5\nw,4,8,3,0,5\n", [1, 2, 3]),
        ("t,a,b,b error\n0.5,9,0,5\n1.5,7,0,5\n4,8,0,5\n", None),
    ],
)
def test_default_columns(read, text, sigma):
    curve = read(text)
    assert (curve.x.tolist(), curve.y.tolist()) == ([0.5, 1.5, 4], [9, 7, 8])
    assert (None if curve.sigma is None else curve.sigma.tolist()) == sigma


def test_a_count_of_rows_is_x_unless_another_column_can_be(read):
    assert read("1 5\n2 6\n3 9\n").x.tolist() == [1, 2, 3]
    assert read("1 5 2\n2 4 2\n3 9 2\n").y.tolist() == [5, 4, 9]
    alone = read("5\n4\n9\n")
    assert (alone.x.tolist(), alone.y.tolist(), alone.x_name) == ([0, 1, 2], [5, 4, 9], "channel")


def test_several_curves(read):
    text = "n,t (s),a,error,b,error\n0,0.5,9,1,6,3\n1,1.5,7,2,5,4\n"
    curve = read(text, y="all")
    assert (curve.y.tolist(), curve.sigma.tolist()) == ([[9, 7], [6, 5]], [[1, 2], [3, 4]])
    assert (curve.x_name, curve.x_unit, curve.y_names) == ("t", "s", ("a", "b"))
    chosen = read(text, "n", ["b", 3], 4)
    assert (chosen.x.tolist(), chosen.y.tolist()) == ([0, 1], [[6, 5], [9, 7]])
    assert chosen.sigma.tolist() == [[1, 2], [1, 2]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,a,b\n12:00:01,5,1\n12:00:02,4,2\n", "'time' holds no plain numbers"),
        ("time,signal\n1,\n2,\n", "no column left for y"),
        ("channel,counts\n1,\n2,\n", "no column left for y"),
        ("time,signal,temperature\n1,,20\n2,,21\n", "no column left for y"),
    ],
)
def test_an_unusable_column_is_not_replaced_by_another(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_a_photon_counters_calibration(read):
    curve = read("Time calibration: 2.5E-02ns/ch\n\nChan\tData\n1\t0\n2\t50\n3\t7\n")
    np.testing.assert_allclose(curve.x, [0.025, 0.05, 0.075])
    assert (curve.x_name, curve.x_unit, curve.facts) == ("time", "ns", {"counts": True})


@pytest.mark.parametrize(
    ("calibration", "x"),
    [
        ("$ENER_FIT:\n9 9\n$MCA_CAL:\n3\n1.0E+000 5.0E-001 2.5E-001 keV\n", [3, 4.75, 7]),
        ("$ENER_FIT:\n1.0 0.5\n", [2, 2.5, 3]),
        ("$ENER_FIT:\n0.0 0.0\n", [2, 3, 4]),
    ],
)
def test_an_analysers_calibration(read, calibration, x):
    curve = read("$MEAS_TIM:\n60 61\n$DATA:\n2 4\n  7\n  0\n  9\n$ROI:\n0\n" + calibration)
    assert (curve.x.tolist(), curve.y.tolist(), curve.facts["live_time"]) == (x, [7, 0, 9], 60)


def test_a_correlators_header(read):
    text = (
        "ALV-7004\nTemperature [K] :\t293.5\nViscosity [cp]  :\t1.002\nRefractive Index:\t1.33\n"
        'Wavelength [nm] :\t632.8\nAngle(1)[°] :\t30.0\nAngle(2)[°] :\t90.0\n\n"Correlation"\n'
        ' 1E-003\t0.9\t0.8\t0\n 2E-003\t0.7\t0.4\t0\n"Count Rate"\n' + "1\t5\t6\t0\n" * 9
    )
    curve = read(text, y="all")
    assert (curve.y.tolist(), curve.x_unit) == ([[0.9, 0.7], [0.8, 0.4]], "ms")
    stated = {"temperature": 293.5, "viscosity": 1.002, "index": 1.33, "wavelength": 632.8}
    assert curve.facts == {"correlation": True, "angle": (30, 90), **stated}
    assert read(text, y=3).facts["angle"] == (90,)
    rates = read(text, block="count rate")
    assert (rates.y.tolist(), rates.facts) == ([5] * 9, {})


@needs_real
@pytest.mark.parametrize(
    ("pattern", "above", "rows", "separator", "x", "y"),
    [
        ("nist/*.dat", 60, None, None, 1, 0),
        ("flash/*.CSV", 1, None, ",", 0, 1),
        ("green/*[tns]", 0, None, None, 0, 1),
        ("nmr_cement/*.dps", 0, None, None, 1, 2),
        ("nmr_nucleus/*.csv", 0, None, ",", 0, 1),
        ("nmr_nucleus/*.dat", 0, None, None, 0, 1),
        ("dls/MW*", 58, 182, None, 0, 1),
        ("dls/cgs*", 30, 199, None, 0, 1),
    ],
)
def test_real_files_need_no_options(pattern, above, rows, separator, x, y):
    paths = list(REAL.glob(pattern))
    assert paths
    for path in paths:
        known = np.loadtxt(path, skiprows=above, max_rows=rows, delimiter=separator, encoding="l1")
        curve = read_curve(path)
        np.testing.assert_array_equal([curve.x, curve.y], known.T[[x, y]])


@needs_real
def test_real_calibrations():
    gamma = read_curve(REAL / "lines" / "Mendocino.Spe")
    near = abs(gamma.x - 1460) < 20
    assert gamma.y.shape == (8192,)
    assert gamma.x[near][gamma.y[near].argmax()] == pytest.approx(1460.8, abs=0.5)  # potassium-40
    photons = read_curve(REAL / "tcspc_lifefit" / "Atto550_DNA.txt")
    np.testing.assert_allclose(photons.x, 0.02743484 * np.arange(1, 4097))
    angles = read_curve(REAL / "dls" / "MW002-03_0001.ASC", y="all").facts["angle"]
    assert angles == tuple(range(26, 139, 16))
