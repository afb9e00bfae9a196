"""timm is imported without PyTorch's compiler. Each test needs a process that has imported neither."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

START = "import sys, torch\nfrom defectgate_runner.backends.timm_import import import_timm\n"
STILL_WHOLE = """
from torch.nn.attention.flex_attention import flex_attention
from torchvision.ops import roi_align
assert roi_align(torch.ones(1, 1, 4, 4), torch.tensor([[0.0, 0, 0, 2, 2]]), 1).item() == 1
assert torch.compile(lambda x: torch.compiler.disable(torch.neg)(x), backend="eager")(torch.ones(1)).item() == -1
"""


def test_a_backbone_is_built_without_the_compiler_and_a_teams_code_can_still_use_it():
    build = """
import_timm()
from defectgate_api.spec.model import ModelSpec
from defectgate_runner.backends.network import empty_backbone
empty_backbone(ModelSpec())
assert "torch._dynamo" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", START + build + STILL_WHOLE], check=True)


@pytest.mark.parametrize(
    "line",
    [
        "import torch._dynamo",
        "from torch._dynamo.utils import counters",
        "assert torch.compiler.disable(lambda: 1)() == torch.compiler.disable(recursive=False)(lambda: 1)()",
    ],
)
def test_a_later_timm_that_needs_the_compiler_gets_it(tmp_path, line):
    (tmp_path / "timm.py").write_text(f"import torch\n{line}\nassert torch._dynamo.utils.__file__\n")
    subprocess.run([sys.executable, "-c", f"{START}import_timm(){STILL_WHOLE}"], check=True, cwd=tmp_path)
