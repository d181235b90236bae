import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from biofs.study.matching import gene_names, match_features


def var(ids, symbols=None):
    return pd.DataFrame({} if symbols is None else {"symbol": pd.Categorical(symbols)}, index=ids)


@pytest.mark.parametrize(
    ("features", "name", "symbol", "position", "rule"),
    [
        (var(["a", "b"], ["b", "a"]), "b", None, 1, "id"),
        (var(["ENSG01.4", "ENSG02.9"]), "ENSG02.1", None, 1, "unversioned id"),
        (var(["AC0001.1", "AC0001.2"]), "AC0001.3", None, -1, ""),  # other genes, and no versions
        (var(["p1_at", "p2_at"], ["TP53", "ESR1"]), "ILMN_7", "ESR1", 1, "gene symbol"),
        (var(["p1_at", "p2_at"], ["TP53", " ESR1 /// ESR1"]), "ESR1", None, 1, "gene symbol"),
        (var(["TP53", "ESR1"]), "p2_at", "ESR1", 1, "gene symbol"),
        (var(["Trp53", "Esr1"]), "p2_at", "ESR1", 1, "letter case"),
        (var(["P2_AT", "p3_at"], ["A", "esr1"]), "p2_at", "ESR1", 0, "letter case"),
        (var(["p1_at", "p2_at"], ["TP53", "ESR1 /// ESR2"]), "ESR1", None, -1, ""),
        (var(["p1_at", "p2_at"], ["ESR1", "ESR1 /// ESR2"]), "p9_at", "ESR2 /// ESR1", 1, "gene symbol"),
        (var(["p1_at", "p2_at"], ["ESR1", "ESR1 /// ESR2"]), "p9_at", "ESR1 /// ESR3", -1, ""),
        (var(["p1_at", "p2_at"], ["TP53", "---"]), "p9_at", "---", -1, ""),
        (var(["p1_at", "p2_at"], ["TP53", None]), "p9_at", np.nan, -1, ""),
        (var(["1", "2"], ["ESR1", "TP53"]), "2", "ESR1", 0, "gene symbol"),  # two platforms' running numbers
        (var(["210074_at"], ["CTSV"]), "210074_at", "CTSL2", 0, "id"),  # a gene that was renamed
    ],
)
def test_the_rule_that_finds_a_feature(features, name, symbol, position, rule):
    match = match_features(features, [name], np.array([symbol], dtype=object))
    assert (match.positions.tolist(), match.rules, match.absent) == ([position], [rule], [name] * (position < 0))


def test_of_several_probes_the_highest_is_taken_and_everything_is_told():
    features, names = var(list("abcd"), ["X", "X", "X", "Y"]), ["X", "d", "Z"]
    match = match_features(features, names, means=lambda columns: np.array([1, 5, np.nan, 9])[columns])
    assert (match.positions.tolist(), match.ambiguous, match.absent) == ([1, 3, -1], ["X"], ["Z"])
    assert all(part in match.describe() for part in ("2 of 3", "1 by id", "1 by gene symbol", "highest mean", "'Z'"))
    unsettled = match_features(features, names)
    assert (unsettled.positions[0], unsettled.ambiguous, unsettled.absent) == (-1, ["X"], ["Z"])


def test_a_column_without_symbols_is_no_column():
    assert gene_names(var(["a", "b"], ["---", None])).tolist() == ["a", "b"]
    assert match_features(var(["a"]), []).describe() == "0 of 0 matched"


@given(st.lists(st.text("aAbB.1_", min_size=1, max_size=4), unique=True, min_size=1), st.randoms())
def test_a_source_finds_itself_in_any_order(ids, random):
    wanted = random.sample(ids, len(ids))
    assert [ids[at] for at in match_features(var(ids), wanted).positions] == wanted


@pytest.mark.parametrize(("platform", "position"), [("GPL887", 1), (None, 1), ("GPL1708", -1)])
def test_a_bare_number_is_an_id_unless_it_is_another_platforms(platform, position):
    """Counts that are named by Entrez ids have no platform. A stacked block repeats its ids as symbols."""
    features = var(["2099", "7157"], ["2099", "7157"]).assign(**{"platform": platform} if platform else {})
    assert match_features(features, ["7157"], ["7157"], platform="GPL887").positions.tolist() == [position]
