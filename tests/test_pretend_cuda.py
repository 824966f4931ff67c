"""The tests that need a GPU, on a pretend one. It changes torch for good, so it gets a process of its own."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch

TESTS = Path(__file__).parent
ON_A_GPU = ["pretend_cuda/planted_faults.py", "models/test_kernels.py", "cuda"]


@pytest.mark.skipif(torch.cuda.is_available(), reason="they run on the real GPU")
def test_the_cuda_branches_pass_on_a_pretend_gpu(tmp_path):
    options = ["-p", "pretend_cuda", "-p", "no:cacheprovider", "-q", "--tb=short", f"--basetemp={tmp_path}"]
    command = [sys.executable, "-m", "pytest", *options, *(TESTS / each for each in ON_A_GPU)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=1200)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "skipped" not in result.stdout.splitlines()[-1]
