"""The sample text_to_image.py draws on npu what it draws on the CPU."""

import numpy as np
import pytest
from PIL import Image

from clients.recipes.draw import CASES
from clients.recipes.workspace import HERE, SAMPLES, Workspace

pytestmark = pytest.mark.xdist_group("diffusers")

# The largest and the mean difference allowed, in levels of 255.
BOUNDS = {"float32": (1, 0.02), "float16": (2, 0.2), "bfloat16": (8, 1)}


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("diffusers"), "SWIFT_VENV")
    workspace.on_cpu("python", SAMPLES / "make_image_models.py")
    workspace.on_cpu("python", HERE / "draw.py", "cpu")
    return workspace


@pytest.fixture(scope="module")
def run(workspace):
    return workspace.on_npu("python", HERE / "draw.py", "npu")


def test_the_work_is_on_npu(run):
    fused = {"aclnnFlashAttentionScore", "aclnnGeGluV3"}
    assert run.operators.keys() >= fused | {"aclnnConvolution", "aclnnEmbedding"}
    assert run.cpu_fallbacks == {"aten::_linalg_solve_ex.result"}  # UniPC's few coefficients


@pytest.mark.usefixtures("run")
@pytest.mark.parametrize("case", CASES)
def test_image(workspace, case):
    got, expected = (
        np.asarray(Image.open(workspace.folder / device / f"{case}.png"), dtype=float)
        for device in ("npu", "cpu")
    )
    assert expected.std() > 20
    largest, mean = BOUNDS[CASES[case][1]]
    assert abs(got - expected).max() <= largest
    assert abs(got - expected).mean() <= mean
