"""Reading visibilities and counts. Positions are checked by a direct sum, without any imaging."""

import gzip
from datetime import datetime

import numpy as np
import observed
import pytest
from astropy.io import fits
from observed import FLARE, PHASE_CENTRE, REAL, START, needs_real, rhessi_rows, write_rhessi

import retrodict as rd


def brightest(found, step, size=41):
    """Of the dirty map, from the phase centre."""
    axis, used = step * (np.arange(size) - size // 2), np.isfinite(found.sigma)
    across, up = (np.exp(-2j * np.pi * np.outer(k[used], axis)) for k in (found.u, found.v))
    image = ((up.T * found.values[used]) @ across).real
    row, column = np.unravel_index(image.argmax(), image.shape)
    return np.array([axis[column], axis[row]])


def pattern(collimators, x, y):
    c = collimators
    phase = 2 * np.pi * (x * np.cos(c.angle) - y * np.sin(c.angle)) / c.pitch + c.phase
    return 1 + c.amplitude * np.cos(phase)


@pytest.fixture(scope="module")
def series(tmp_path_factory):
    parts = [rhessi_rows(b, START + t) for t in (4, 0) for b in ((12, 25), (6.3, 12))]
    parts[3][["OBSVIS", "SIGAMP"]][:3] = 0, 0
    parts[3]["OBSVIS"][3] = 0
    return write_rhessi(tmp_path_factory.mktemp("rhessi") / "series.fits", *parts)


@pytest.fixture
def read_uvfits(tmp_path):
    def read(hdus, **options):
        hdus.writeto(tmp_path / "M87.SPLIT.1", overwrite=True)
        return rd.read_visibilities(tmp_path / "M87.SPLIT.1", **options)

    return read


@pytest.fixture
def read_text(tmp_path):
    def read(text, **options):
        (tmp_path / "table.csv").write_text(text, "utf-8")
        return rd.read_visibilities(tmp_path / "table.csv", **options)[0]

    return read


def test_rhessi_gives_every_interval_and_band_in_order_with_its_zeros_flagged(series):
    found = rd.read_visibilities(series)
    assert [one.label[11:] for one in found] == [
        "11:06:00 to 11:06:04, 6.3-12 keV",
        "11:06:00 to 11:06:04, 12-25 keV",
        "11:06:04 to 11:06:08, 6.3-12 keV",
        "11:06:04 to 11:06:08, 12-25 keV",
    ]
    assert [np.isnan(one.sigma).sum() for one in found] == [4, 0, 0, 0]
    assert {len(one.u) for one in found} == {40}
    assert found[0].groups[0] == "detector 3"
    assert found[0].pointing.flux_unit == "photon cm-2 s-1"
    assert tuple(found[0].pointing.phase_centre + brightest(found[0], 1)) == FLARE


@pytest.mark.parametrize(
    ("selection", "expected"),
    [
        ({"energy": "12-25"}, [1, 3]),
        ({"energy": 12}, [1, 3]),
        ({"energy": 6.3}, [0, 2]),
        ({"energy": (10, 13), "time": "11:06:04"}, [2, 3]),
        ({"time": "11:05-11:06:04"}, [0, 1]),
        ({"time": "2002-02-20T11:06:03/2002-02-20T11:06:05", "energy": "20"}, [1, 3]),
        ({"time": datetime(2002, 2, 20, 11, 6, 1)}, [0, 1]),
        ({"time": "2002-02-20T12:06:05+01:00"}, [2, 3]),
    ],
)
def test_rhessi_selects_by_energy_and_time(series, selection, expected):
    labels = [one.label for one in rd.read_visibilities(series)]
    chosen = [labels.index(one.label) for one in rd.read_visibilities(series, **selection)]
    assert chosen == expected


@pytest.mark.parametrize("detectors", ["1-3, 6", [3, 6], range(3, 10, 3)])
def test_detectors_count_from_one(series, detectors):
    found = rd.read_visibilities(series, detectors=detectors)[1]
    np.testing.assert_allclose(1 / np.hypot(found.u, found.v)[::10], [13.5751, 70.5309], 1e-6)


@pytest.mark.parametrize("selection", [{"detectors": 9}, {"energy": "25-50"}, {"time": "12:00"}])
def test_a_selection_that_matches_nothing_lists_what_there_is(series, selection):
    held = "detectors 3, 4, 5, 6; 6.3-12 keV, 12-25 keV; and 2002-02-20T11:06:00 to 11:06:04, "
    with pytest.raises(ValueError, match=f"matches {min(selection)} .*: it holds {held}"):
        rd.read_visibilities(series, **selection)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"detectors": "3..9"}, "numbers such as 3-9"),
        ({"energy": "1-2-3"}, "a range such as 12-25"),
        ({"time": "noon"}, "'noon' is no date"),
        ({"exclude": "SM"}, "exclude is no option for RHESSI"),
    ],
)
def test_a_senseless_selection_is_refused(series, options, message):
    with pytest.raises(ValueError, match=message):
        rd.read_visibilities(series, **options)


def test_rows_with_another_phase_centre_are_referred_to_the_first(tmp_path):
    rows = rhessi_rows(flux=1e6), rhessi_rows(centre=(-890, 230), flux=1e6)
    (found,) = rd.read_visibilities(write_rhessi(tmp_path / "two.fits", *rows))
    np.testing.assert_allclose(found.values[40:], found.values[:40], atol=10)


def test_counts_follow_the_collimators_model(tmp_path):
    path, means = observed.write_counts(tmp_path / "counts.fits")
    counts, collimators = rd.read_counts(path)
    live = collimators.exposure > 0
    assert np.flatnonzero(~live).tolist() == [4, 7, 64, 67, 124, 127]
    rate = 2000 * pattern(collimators, *np.subtract(FLARE, PHASE_CENTRE))
    predicted = collimators.background + collimators.exposure * rate
    np.testing.assert_allclose(predicted[live], means[live], rtol=1e-4)
    assert (counts % 1).any()
    assert collimators.pointing.energy == (25, 40)

    some, theirs = rd.read_counts(path, detectors="4-5")
    assert some.tolist() == counts[60:120].tolist()
    assert {*theirs.groups} == {"detector 5"}
    with pytest.raises(ValueError, match="it holds detectors 3, 5, 6"):
        rd.read_counts(path, detectors=1)


@pytest.mark.parametrize(
    ("stokes", "sigma"), [((-1, -2), 0.005**0.5), ((-5, -6, -7, -8), 0.005**0.5), ((1, 2), 0.1)]
)
@pytest.mark.parametrize("antennas", [False, True])
def test_uvfits_has_every_channel_at_its_own_frequency(read_uvfits, stokes, sigma, antennas):
    (found,) = read_uvfits(observed.uvfits(stokes, antennas=antennas))
    # Three mas to the east is x = -3.
    expected = 2 * np.exp(2j * np.pi * (-3 * found.u + found.v))
    np.testing.assert_allclose(found.values, expected, atol=1e-5)
    np.testing.assert_allclose(found.sigma, [sigma] * 216)
    assert found.groups[::6][:3].tolist() == ["BR-LA", "BR-MK", "BR-SC"]
    assert found.pointing.date.startswith("2017-04-11T23:31:1")
    assert (found.pointing.unit, found.pointing.flux_unit, found.notes) == ("mas", "Jy", ())


def test_uvfits_hands_are_averaged_plainly_and_flags_are_kept(read_uvfits):
    hdus = observed.uvfits()
    hands = hdus[0].data.data[:5, 0, 0, 0, 0]
    hands[0] = [3, 1, 100], [1, 0, 25]
    hands[1] = [3, 1, 100], [np.nan, 9, -25]
    hands[2] = [3, 1, 0], [1, 0, -25]
    hands[3] = [0, 0, 1], [0, 0, 1]
    hdus[0].data["BASELINE"][4] = 2 * 256 + 2
    (found,) = read_uvfits(hdus)
    np.testing.assert_allclose(found.values[:12:6], [2 + 0.5j, 3 + 1j])
    np.testing.assert_allclose(found.sigma[:30:6], [np.hypot(0.1, 0.2) / 2, 0.1, *[np.nan] * 3])
    assert found.notes[0].startswith("1 rows have only one of RR and LL")
    assert found.notes[1].startswith("6 rows are autocorrelations")


def test_uvfits_selects_by_station_frequency_and_time_across_midnight(read_uvfits):
    (found,) = read_uvfits(observed.uvfits(), exclude="sc,MK-BR", frequency=9, time="23:40/0:20")
    assert found.groups.tolist() == ["BR-LA", "LA-MK"] * 3
    assert found.pointing.frequency == 9e9
    with pytest.raises(ValueError, match=r"'3C274'; 7\.85-9\.075 GHz; 2017.*stations BR, LA, MK"):
        read_uvfits(observed.uvfits(), frequency="22-24")
    with pytest.raises(ValueError, match="no station or baseline 'PT': its stations are BR, LA"):
        read_uvfits(observed.uvfits(), exclude=["PT"])
    with pytest.raises(ValueError, match="neither Stokes I nor a parallel hand"):
        read_uvfits(observed.uvfits((-3, -4)))


def test_uvfits_sources_are_never_mixed(read_uvfits):
    hdus = observed.uvfits()
    hdus[0].data["SOURCE"][30:] = 7
    with pytest.raises(ValueError, match="several sources, but no table"):
        read_uvfits(hdus)
    columns = [1, 7], ["A", "B"], [10.0, 20.0], [-5.0, 6.0], [2000.0, 1950.0]
    table = np.rec.fromarrays(columns, names=["ID. NO.", "SOURCE", "RAEPO", "DECEPO", "EPOCH"])
    hdus.append(fits.BinTableHDU(table, name="AIPS SU"))
    assert [len(one.u) for one in read_uvfits(hdus)] == [180, 36]
    (found,) = read_uvfits(hdus, source="b")
    assert (found.pointing.frame, found.pointing.phase_centre) == ("fk4", (20, 6))


@pytest.mark.parametrize(
    ("heading", "row", "options"),
    [
        ("u_per_arcsec,v_per_arcsec,re,im,sigma_amp", "0.1,-0.2,3,4,0.5", {}),
        ("Weight;V imag;V real;v [1/arcsec];u [1/arcsec];w", "4;4;3;-0,2;0,1;7", {}),
        ("u,v,Re(V),Im(V),err\narcsec^-1,arcsec^-1,Jy,Jy,Jy", "0.1,-0.2,3,4,0.5", {}),
        ("U (arcsec-1),V (arcsec-1),amp,phase,amp_err,phase_err", "0.1,-0.2,5,53.1301,0.5,9", {}),
        ("u,v,amp,phase,sigma", "0.1,-0.2,5,0.927295,0.5", {"phase_unit": "rad", "unit": '"'}),
        ("u,v,re,im,amp,phase,sigma,weight", "0.1,-0.2,3,4,9,99,0.5,9", {"unit": "1/arcsec"}),
        (
            "a,b,c,d,e",
            "3,4,0.1,-0.2,0.5",
            {"columns": {"u": "c", "v": 4, "re": 1, "im": 2, "sigma": "E"}, "unit": "arcsec"},
        ),
    ],
)
def test_a_tables_columns_and_units_are_found_by_name(read_text, heading, row, options):
    found = read_text("\n".join([heading, row, row, row]), **options)
    rows = np.array([found.u, found.v, found.values, found.sigma]).T
    np.testing.assert_allclose(rows, [[0.1, -0.2, 3 + 4j, 0.5]] * 3, rtol=1e-5)
    assert found.pointing.unit == "arcsec"


def test_a_table_in_wavelengths_has_u_to_the_east_and_baselines_for_groups(read_text):
    heading = "#SRC:M87\n#time(UTC),T1,T2,U(lambda),V(lambda),Iamp(Jy),Iphase(d),Isigma(Jy)\n"
    rows = "0.5,LM,AA,206264806,412529612,2,1,0.1\n0.6,AA,LM,1,1,2,1,0\n0.6,AA,PV,0,0,0,0,1\n"
    found = read_text(heading + rows, frame="icrs", phase_centre=(187.7, 12.4))
    np.testing.assert_allclose([found.u[0], found.v[0]], [-1, 2])
    assert np.angle(found.values[0], deg=True) == pytest.approx(1)
    np.testing.assert_array_equal(found.sigma, [0.1, np.nan, np.nan])
    assert found.groups.tolist() == ["AA-LM", "AA-LM", "AA-PV"]
    assert (found.pointing.unit, found.pointing.flux_unit) == ("mas", "Jy")
    in_millions = read_text("u (Mλ),v (Mλ),re,im\n206.264806,0,1,0\n1,2,3,4\n")
    assert (in_millions.u[0], in_millions.sigma) == (pytest.approx(-1), None)


def test_a_tables_groups_are_words_or_numbers(read_text):
    rows = "label,u,v,re,im\n10a,1,2,3,4\n10b,2,2,3,4\n3a,3,2,3,4\n"
    assert read_text(rows, detectors=10).groups.tolist() == ["10a", "10b"]
    with pytest.raises(ValueError, match="it holds 3a, 10a, 10b"):
        read_text(rows, detectors="4-9")
    assert read_text("u,v,re,im,Detector\n1,2,3,4,5\n2,2,3,4,6\n").groups[1] == "Detector 6"


@pytest.mark.parametrize(
    ("heading", "options", "message"),
    [
        ("u,v,re,x,y", {}, "no column is named as im, .*1 'u', 2 'v'"),
        ("", {}, "no column is named as u, .*numbered 1 to 5"),
        ("u,v,re,real,im", {}, "several columns may be re"),
        ("u,v,amp,phase,sigma", {}, "degrees or radians"),
        ("u (m),v (m),re,im,sigma", {}, "must be in wavelengths"),
        ("u,v,re (Jy),im (Jy),sigma (mJy)", {}, "sigma is in mJy"),
        ("u,v,re,im,sigma", {"frame": "sun"}, "unit of angle"),
        ("u,v,re,im,sigma", {"energy": 20}, "energy is no option for a table"),
        ("u,v,re,im,sigma", {"detectors": 3}, "no column of detectors"),
        ("u,v,re,im,sigma", {"columns": {"real": 3}}, "role is one of"),
    ],
)
def test_a_doubtful_table_is_refused(read_text, heading, options, message):
    with pytest.raises(ValueError, match=message):
        read_text(heading + "\n1,2,3,0.4,5\n2,3,4,0.5,6\n", **options)


def test_the_wrong_kind_of_file_is_named(tmp_path, series):
    counts, _ = observed.write_counts(tmp_path / "counts.fits")
    fits.writeto(tmp_path / "image.fits", np.ones((4, 4)))
    (tmp_path / "page.uvfits").write_text("<html>Not found</html>")
    (tmp_path / "table.csv").write_text("u,v,re,im\n1,2,3,4\n")
    fits.BinTableHDU(rhessi_rows(), name="UV_DATA").writeto(tmp_path / "raw.idifits")
    for read, path, message in (
        (rd.read_visibilities, tmp_path / "raw.idifits", "it is FITS-IDI"),
        (rd.read_visibilities, tmp_path, "it is a folder"),
        (rd.read_visibilities, counts, "no visibilities, but RHESSI counts"),
        (rd.read_visibilities, tmp_path / "image.fits", "no visibilities, but an image"),
        (rd.read_visibilities, tmp_path / "page.uvfits", "or not FITS"),
        (rd.read_visibilities, tmp_path / "absent.fits", "no such file"),
        (rd.read_counts, series, "no counts, but RHESSI visibilities"),
        (rd.read_counts, tmp_path / "table.csv", "it is not FITS"),
    ):
        with pytest.raises(ValueError, match=message):
            read(path)


@pytest.mark.parametrize("kind", ["rhessi", "counts", "uvfits"])
def test_a_file_cut_short_is_never_read_in_part(tmp_path, series, kind):
    whole = series if kind == "rhessi" else tmp_path / "whole.fits"
    if kind == "counts":
        observed.write_counts(whole)
    elif kind == "uvfits":
        observed.uvfits().writeto(whole)
    contents = whole.read_bytes()
    for size in 0, 100, 4000, len(contents) - 4000, len(contents) - 2880, len(contents) - 4 * 2880:
        (tmp_path / "cut.fits").write_bytes(contents[:size])
        with pytest.raises(ValueError, match=r"Cannot read .*cut\.fits( as FITS)?: it"):
            (rd.read_counts if kind == "counts" else rd.read_visibilities)(tmp_path / "cut.fits")


def test_a_compressed_file_is_read_only_if_it_is_whole(tmp_path):
    observed.uvfits().writeto(plain := tmp_path / "data.uvfits")
    (path := tmp_path / "data.uvfits.gz").write_bytes(gzip.compress(plain.read_bytes()))
    assert len(rd.read_visibilities(path)[0].u) == 216
    path.write_bytes(path.read_bytes()[:-60])
    with pytest.raises(ValueError, match="cut short"):
        rd.read_visibilities(path)


@needs_real
def test_real_rhessi_flares_lie_where_they_are_known_to():
    (found,) = rd.read_visibilities(next(REAL.glob("hsi_visibili*")), detectors="3-9")
    assert np.hypot(*(found.pointing.phase_centre + brightest(found, 2) - (928, 61))) < 5
    assert found.pointing.date == "2013-10-28T01:56:52"
    bands = rd.read_visibilities(REAL / "hsi_20020220_110600_1time_4energies.fits")
    assert sum(np.isnan(band.sigma).sum() for band in bands) == 733

    counts, collimators = rd.read_counts(next(REAL.glob("hsi_calib*")), detectors="3-8")
    excess = counts - collimators.exposure * counts.sum() / collimators.exposure.sum()
    grid = [(x, y) for x in range(-20, 21, 2) for y in range(-20, 21, 2)]
    fine = np.isin(collimators.groups, ["detector 3", "detector 4"])
    best = max(grid, key=lambda place: (excess * pattern(collimators, *place))[fine].sum())
    offsets = np.add(best, collimators.pointing.phase_centre) - [(903, 272), (909, 248)]
    assert np.hypot(*offsets.T).min() < 3


@needs_real
def test_real_tables_and_uvfits():
    (stix,) = rd.read_visibilities(REAL / "stix_20200607_2139_vis.csv")
    assert np.hypot(*(brightest(stix, 1) - (-4, -2))) < 3
    (jet,) = rd.read_visibilities(REAL / "mojave.uvfits")
    assert (len(jet.u), np.isnan(jet.sigma).sum(), len({*jet.groups})) == (6300, 354, 45)
    # The centroid of M87 lies along its jet, which runs a little north of west.
    short = np.isfinite(jet.sigma) & (np.hypot(jet.u, jet.v) < 0.05)
    (x, y), *_ = np.linalg.lstsq(np.c_[jet.u, jet.v][short], np.angle(jet.values[short]))
    assert np.degrees(np.arctan2(-x, y)) % 360 == pytest.approx(291, abs=15)
