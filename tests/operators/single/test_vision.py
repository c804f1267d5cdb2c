"""What the cases of the vision types cannot say: shapes that the data decide, and bad data."""

import math

import pytest
import torch

from operators.single.call import split
from operators.single.vision import VISION_CASES
from pyacl import AclError, api


def first_case(name):
    return next(VISION_CASES[name][0](name, torch.float32))


def test_descriptors_get_the_shapes_that_the_data_decide(call):
    given, attributes, (_, kept) = first_case("RotatedNMS")
    inputs = list(map(call.input, given))
    outputs = [call.output(given[0]), call.output(given[1].int())]
    with pytest.raises(AclError, match="use aclopExecuteV2"):
        api.aclopExecute(
            "RotatedNMS", *split(inputs), *split(outputs), call.attr(**attributes), None
        )
    call.launch("RotatedNMS", inputs, outputs, **attributes)
    assert [api.aclGetTensorDescDimV2(output.desc, 0) for output in outputs] == [len(kept)] * 2
    assert torch.equal(outputs[1].read()[: len(kept)], kept)


@pytest.mark.parametrize("number", [-9, 99, math.nan])
@pytest.mark.parametrize(
    "name",
    ["ROIAlign", "ROIAlignGrad", "PSROIPoolingV2", "PSROIPoolingGradV2D", "AnchorResponseFlags"],
)
def test_a_place_out_of_range_is_a_fault(call, name, number):
    given, attributes, expected = first_case(name)
    given[-1][0, 0] = number * 4
    with pytest.raises(AclError, match=r"names the image|has its centre in"):
        call.run(name, list(map(call.input, given)), call.output(expected), **attributes)


@pytest.mark.parametrize("edge", [1e30, math.inf, math.nan])
def test_a_boundless_region_has_a_mean_of_nothing(call, edge):
    inputs = [torch.ones(1, 1, 4, 4), torch.tensor([[0, -edge, -edge, edge, edge]])]
    sizes = {"spatial_scale": 1.0, "pooled_height": 1, "pooled_width": 1, "sample_num": 0}
    output = call.output(torch.empty(1, 1, 1, 1))
    assert call.run("ROIAlign", list(map(call.input, inputs)), output, **sizes).item() == 0


def test_a_call_that_reports_no_shapes_takes_the_right_ones(call):
    x = torch.tensor([[0, 3, 0], [1, 0, 2]])
    output = call.output(x.nonzero())
    api.aclopExecute("NonZero", *split([call.input(x)]), *split([output]), None, None)
    assert torch.equal(output.read(), x.nonzero())
