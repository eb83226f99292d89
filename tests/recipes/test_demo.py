import re
import shlex
import shutil

import soundfile
from resources import ROOT

DEMO = f"{shlex.quote(str(ROOT))}/recipes/demo/run.sh --work 'my demo'"


def test_demo_brings_the_features_closer_and_then_takes_a_recording(sh, tmp_path):
    done = sh(DEMO, tmp_path)
    assert "synthetic" in done.stdout
    noisy, enhanced = map(float, re.search(r"^ *5 dB +(\S+) +(\S+)", done.stdout, re.M).groups())
    assert enhanced < 0.8 * noisy
    assert "data:audio/wav" in (tmp_path / "my demo/report.html").read_text()

    mine = shutil.copy(tmp_path / "my demo/noise.wav", tmp_path / "my $recording.wav")
    assert "Estimated signal-to-noise ratio" in sh(f"{DEMO} 'my $recording.wav'", tmp_path).stdout
    assert soundfile.info(tmp_path / "my demo/enhanced.wav").frames == soundfile.info(mine).frames
