import re
import shlex

from resources import ROOT


def test_demo_brings_the_cepstra_closer(sh, tmp_path):
    done = sh(f"{shlex.quote(str(ROOT))}/recipes/demo/run.sh --work 'my demo'", tmp_path)
    assert "synthetic" in done.stdout
    noisy, enhanced = (
        re.search(rf"^{name} +(\S+) +(\S+)", done.stdout, re.M) for name in ("noisy", "enhanced")
    )
    assert float(enhanced[1]) < 0.8 * float(noisy[1])
    assert float(enhanced[2]) < float(noisy[2])
    assert (tmp_path / "my demo/demo.png").read_bytes().startswith(b"\x89PNG")
