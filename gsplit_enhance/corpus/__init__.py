"""Test material: noise mixing, synthetic speech, and corpora in Aurora 2's layout."""
