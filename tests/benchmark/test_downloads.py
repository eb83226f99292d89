"""Downloads give the pinned files or nothing. Local copies stand in for GitHub."""

import runpy
import zipfile

import pytest
from resources import ROOT

from gsplit_enhance.errors import InputError

FETCH = (
    "GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=url.file://$PWD/owner/.insteadOf "
    "GIT_CONFIG_VALUE_0=https://github.com/owner/ "
    f"'{ROOT}/recipes/lib/fetch_sources.sh' list out"
)


def test_only_the_named_source_commit_and_paths_are_fetched(sh, tmp_path):
    pinned = sh(
        """mkdir -p owner/data/wav && cd owner/data && git init -q && git config uploadpack.allowFilter true
        git config user.name test; git config user.email test@localhost; git config commit.gpgsign false
        commit() { git add . && git commit -qm test; }
        echo old | tee wav/a other >/dev/null && commit && git rev-parse HEAD && echo new >wav/a && commit""",
        tmp_path,
    ).stdout.strip()
    (tmp_path / "list").write_text(
        f"# comment\ngood owner/data {pinned} /wav/\nbad owner/data {'1' * 40} /wav/\n"
    )
    sh(f"{FETCH} good", tmp_path)
    assert [path.name for path in (tmp_path / "out").glob("*/[!.]*")] == ["wav"]
    assert (tmp_path / "out/good/wav/a").read_text() == "old\n"
    assert sh(FETCH, tmp_path, check=False).returncode
    assert not (tmp_path / "out/bad/wav").exists()


def test_other_recordings_are_refused_from_the_usual_address_and_flagged_from_another(tmp_path, caplog):
    with zipfile.ZipFile(tmp_path / "speech.zip", "w") as archive:
        archive.writestr("fsdd/recordings/0_ann_0.wav", "changed")
    url = (tmp_path / "speech.zip").as_uri()
    speech_files = runpy.run_path(str(ROOT / "recipes/open-digits/download.py"))["speech_files"]
    assert speech_files(url) == {"0_ann_0.wav": b"changed"}
    assert "results will differ" in caplog.text
    speech_files.__globals__["SPEECH_URL"] = url
    with pytest.raises(InputError, match="checksum"):
        speech_files(url)
