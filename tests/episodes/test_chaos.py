import json
import subprocess
import sys
from pathlib import Path

CHAOS = Path(__file__).parents[2] / "benchmarks" / "chaos.py"


def test_a_workload_that_is_killed_paused_or_silenced_loses_and_repeats_nothing(store_url):
    command = [sys.executable, CHAOS, "--store", store_url, "--kills", "16", "--seed", "1"]
    command += ["--pauses", "2", "--silences", "1" if "postgres" in store_url else "0"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    report = json.loads(done.stdout)
    assert report["runs"]["interrupted"] > 0
    assert report["conversations"]["interrupted"] > 0
