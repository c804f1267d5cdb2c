import torch

from operators.record import record

# Shape, new sizes, and scales that give those sizes but are not their ratio.
CASES = {
    1: [((2, 3, 7), [18], [2.625]), ((1, 2, 70), [26], [0.375]), ((0, 2, 3), [6], [2.25])],
    2: [((2, 3, 5, 37), [13, 97], [2.625, 2.625]), ((1, 2, 9, 7), [3, 12], [0.375, 1.75])],
    3: [((2, 2, 3, 9, 11), [5, 3, 19], [1.75, 0.375, 1.75])],
}


def nearest_record(name, function, axes, *, takes_scales=True):
    def reference(x, sizes, *scales):
        return function(x, sizes, *(scale if scale > 0 else None for scale in scales))

    def samples(make):
        for shape, sizes, scales in CASES[axes]:
            for given in (scales, [0] * axes, [-1] * axes) if takes_scales else ([],):
                yield make(*shape), sizes, *given

    record(name, reference, samples, dtypes=(torch.float32, torch.bfloat16), exact=True)


for count in CASES:
    nearest = getattr(torch.ops.aten, f"upsample_nearest{count}d")
    exact = getattr(torch.ops.aten, f"_upsample_nearest_exact{count}d")
    nearest_record(f"UpsampleNearest{count}d", nearest, count, takes_scales=count == 3)
    nearest_record(f"UpsampleNearestExact{count}d", exact, count)
    if count < 3:
        nearest_record(f"UpsampleNearest{count}dV2", nearest, count)
