"""With one rank, each of these is its product or its permutation. tests/collectives has several."""

import torch

from operators.device import ALONE, OPERATORS
from operators.record import record
from operators.records.matmul import SUMS, quantized_product

TYPES = (torch.float16, torch.bfloat16, torch.float32)
PLAIN = {"group": ALONE, "reduceOp": "sum", "commMode": "aiv", "streamMode": 1}
PLAIN |= {"groupEp": ALONE, "groupTp": "", "commAlg": "", "epWorldSize": 1, "worldSize": 1}


def by_name(names, reference, **options):
    """Records for the versions of an operator. The samples are dicts, as is what the reference
    takes and gives. A version skips those with an argument that it lacks. What they omit is 0 or
    null."""

    def add(samples):
        for name in names.split():
            _add(OPERATORS[name], reference, samples, options)
        return samples

    return add


def _add(operator, reference, samples, options):
    inputs = [argument for argument in operator.arguments if argument.role != "out"]
    names = [argument.name.replace("assistInfoForCombine", "expandIdx") for argument in inputs]
    blanks = [
        None if argument.optional else False if argument.type == "bool" else 0
        for argument in inputs
    ]

    def in_order(make):
        for given in samples(make):
            if given.keys() <= set(names):
                yield tuple(map((PLAIN | given).get, names, blanks))

    def results(*values):
        found = reference(dict(zip(names, values, strict=True)))
        written = (a.name for a in operator.arguments if a.role != "in")
        return tuple(found[name.replace("assistInfoForCombine", "expandIdx")] for name in written)

    options = {"dtypes": TYPES, "in_float64": True, "tolerance": SUMS} | options
    record(operator.name, results, in_order, **options)


def plus(value, *terms):
    return value + sum(term for term in terms if term is not None)


def product(given):
    x1, x2 = given["x1"], given["x2"].T if given.get("transposeX2") else given["x2"]
    output = plus(x1 @ x2, given["bias"], given.get("x3"))
    return {"output": output, "gatherOut": x1, "alltoAllOut": x1, "amaxOut": torch.zeros(0)}


@by_name(
    """MatmulAllReduce MatmulAllReduceV2 MatmulAllReduceV3 MatmulReduceScatter MatmulReduceScatterV2
    AllGatherMatmul AllGatherMatmulV2 MatmulAlltoAll MatmulAlltoAllV2 AlltoAllMatmul
    AlltoAllMatmulV2""",
    product,
)
def _(make):
    yield {"x1": make(5, 40), "x2": make(40, 19), "bias": make(19)}
    yield {"x1": make(3, 4), "x2": make(4, 6)}
    yield {"x1": make(0, 4), "x2": make(4, 6)}
    yield {"x1": make(3, 0), "x2": make(0, 6), "bias": make(6, dtype=torch.float32)}
    yield {"x1": make(2, 3, 9), "x2": make(9, 7), "bias": make(7), "x3": make(2, 3, 7)}
    yield {"x1": make(3, 9), "x2": make(9, 7), "x3": make(3, 7)}
    yield {"x1": make(3, 9), "x2": make(7, 9), "transposeX2": True}


def weight_quant_product(given):
    rows = given["x1"].flatten(0, -2)
    quantised = (given[name] for name in ("x2", "antiquantScale", "antiquantOffset"))
    output = quantized_product(
        rows, *quantised, None, None, given["bias"], given["antiquantGroupSize"]
    )
    return {"output": plus(output.unflatten(0, given["x1"].shape[:-1]), given["x3"])}


@by_name("WeightQuantMatmulAllReduce WeightQuantMatmulAllReduceV2", weight_quant_product)
def _(make):
    for leading, scales, group in [((5,), (19,), 0), ((2, 3), (3, 19), 32), ((1,), (1,), 0)]:
        given = {"x1": make(*leading, 70), "x2": make(70, 19, dtype=torch.int8)}
        given |= {"antiquantScale": make(*scales) / 16, "antiquantGroupSize": group}
        yield given | {"antiquantOffset": make(*scales), "bias": make(19), "x3": make(*leading, 19)}
        yield given


def integer_product(given):
    scale = given.get("dequantScale", given.get("x2Scale"))
    scale = scale if scale.is_floating_point() else scale.int().view(torch.float32)
    rows = given.get("pertokenScale", given.get("x1Scale"))
    output = plus(given["x1"].double() @ given["x2"].double(), given["bias"]) * scale
    output = output if rows is None else output * rows.view(*output.shape[:-1], 1)
    return {
        "output": plus(output, given.get("x3")),
        "gatherOut": given["x1"],
        "amaxOut": torch.zeros(0),
    }


@by_name(
    """QuantMatmulAllReduce QuantMatmulAllReduceV2 QuantMatmulAllReduceV3 QuantMatmulAllReduceV5
    MatmulReduceScatterV2 AllGatherMatmulV2""",
    integer_product,
    dtypes=[torch.float16],
)
def _(make):
    plain = {"x1": make(6, 40, dtype=torch.int8), "x2": make(40, 19, dtype=torch.int8)}
    scale, rows = make(19, dtype=torch.float32) / 16, make(6, dtype=torch.float32)
    bias, packed = make(19, dtype=torch.int32), scale.view(torch.int32).long() & 0xFFFFFFFF
    for columns_name, rows_name in ("dequantScale", "pertokenScale"), ("x2Scale", "x1Scale"):
        yield plain | {columns_name: scale[:1], "bias": bias}
        yield plain | {columns_name: packed[None]}
        yield plain | {columns_name: scale, rows_name: rows, "bias": bias}
        batch = {"x1": plain["x1"].view(2, 3, 40), "x3": make(2, 3, 19)}
        yield plain | batch | {columns_name: scale, rows_name: rows}


def grouped_product(given):
    x, weights, nothing = given["gmmX"], given["gmmWeight"], given["gmmX"].new_zeros(0)
    weights = weights.mT if given["transGmmWeight"] else weights
    y = torch.cat([a @ b for a, b in zip(x.split(given["sendCounts"]), weights, strict=True)])
    shared = given["mmWeight"].T if given["transMmWeight"] else given["mmWeight"]
    shared = nothing if shared is None else given["mmX"] @ shared
    return {"gmmY": y, "mmY": shared, "permuteOut": x if given.get("permuteOutFlag") else nothing}


@by_name(
    """AlltoAllvGroupedMatMul AlltoAllvGroupedMatMulV2 GroupedMatMulAlltoAllv
    GroupedMatMulAlltoAllvV2""",
    grouped_product,
)
def _(make):
    plain = {"gmmX": make(7, 9), "gmmWeight": make(3, 9, 5)}
    plain |= {"sendCounts": [2, 0, 5], "recvCounts": [2, 0, 5]}
    yield plain
    yield plain | {"mmX": make(2, 4), "mmWeight": make(4, 3), "permuteOutFlag": True}
    transposed = {"gmmWeight": make(3, 5, 9), "transGmmWeight": True, "transMmWeight": True}
    yield plain | transposed | {"mmX": make(2, 4), "mmWeight": make(3, 4)}
    yield plain | {"gmmX": make(0, 9), "sendCounts": [0] * 3, "recvCounts": [0] * 3}


@by_name("DistributeBarrier DistributeBarrierV2", lambda given: given, in_float64=False, exact=True)
def _(make):
    yield {"xRef": make(2, 3)}
    elastic = torch.tensor([1, 1, 0, 4, 0, 0], dtype=torch.int32)
    yield {"xRef": make(2, 3), "timeOut": elastic[:1] * 1000, "elasticInfo": elastic}


def active_routes(given):
    ids, mask = given["expertIds"], given["xActiveMask"]
    return torch.ones_like(ids).bool() if mask is None else mask.view(len(ids), -1).expand_as(ids)


def dispatch(given):
    x, ids, experts = given["x"], given["expertIds"].long(), given["moeExpertNum"]
    ids = ids.where(active_routes(given) & (ids < experts), experts).flatten()
    counts = ids.bincount(minlength=experts + 1)[:experts]
    order = ids.argsort(stable=True)[: counts.sum()]
    turns = torch.zeros_like(ids)
    turns[order] = torch.cat([torch.arange(count) for count in counts])
    choices = given["expertIds"].shape[1]
    rows, steps = x[order // choices], torch.zeros(len(order))
    if given["quantMode"]:
        rows = rows.float() * (1 if given["scales"] is None else given["scales"][ids[order]])
        largest = rows.abs().amax(1)
        factors = torch.full_like(largest, 127) / largest
        rows, steps = (rows * factors[:, None]).round().to(torch.int8), largest / 127
    weights = given["expertScales"]
    weights = torch.zeros(len(order)) if weights is None else weights.flatten()[order]
    room = (given["globalBs"] or len(x)) * min(experts, choices) - len(order)

    def padded(tensor):
        return torch.cat([tensor, tensor.new_zeros(room, *tensor.shape[1:])])

    return {
        "expandX": padded(rows),
        "dynamicScales": padded(steps),
        "expandIdx": turns.int(),
        "expertTokenNums": counts if given["expertTokenNumsType"] else counts.cumsum(0),
        "epRecvCounts": counts.cumsum(0).int(),
        "tpRecvCounts": counts.sum()[None].int(),
        "expandScales": padded(weights),
    }


def routings(make):
    """Each with the width of its tokens."""

    def choose(tokens, experts, choices):
        return make(tokens, experts, dtype=torch.float64).argsort()[:, :choices].int()

    plain = {"expertIds": choose(5, 4, 2), "moeExpertNum": 4, "tpWorldSize": 1}
    plain |= {"expertScales": make(5, 2, dtype=torch.float32)}
    yield plain, 37
    yield plain | {"xActiveMask": torch.arange(5) < 3, "globalBs": 7}, 16
    yield plain | {"xActiveMask": make(5, 2, dtype=torch.bool)}, 3
    yield plain | {"expertIds": choose(0, 4, 2), "expertScales": plain["expertScales"][:0]}, 3
    special = {"zeroExpertNum": 1, "copyExpertNum": 1, "constExpertNum": 2}
    yield plain | special | {"expertIds": choose(5, 6, 2), "moeExpertNum": 2}, 21


# Its outputs may be longer than is needed.
@by_name(
    "MoeDistributeDispatch MoeDistributeDispatchV2 MoeDistributeDispatchV3",
    dispatch,
    in_float64=False,
    exact=True,
    infers_outputs=False,
)
def _(make):
    for given, width in routings(make):
        given = given | {"x": make(len(given["expertIds"]), width)}  # noqa: PLW2901
        yield given | {"expertTokenNumsType": 1}
        yield given | {"quantMode": 2, "expertScales": None}
        scales = make(given["moeExpertNum"], width, dtype=torch.float32)
        yield given | {"quantMode": 2, "scales": scales}


def combine(given):
    ids, experts = given["expertIds"], given["moeExpertNum"]
    starts = [0, *given["epSendCounts"].tolist()]
    first_copy = experts + given.get("zeroExpertNum", 0)
    first_constant = first_copy + given.get("copyExpertNum", 0)
    sums = given["expandX"].new_zeros(len(ids), given["expandX"].shape[1])
    for token, choice in active_routes(given).nonzero().tolist():
        expert = ids[token, choice]
        if expert < experts:
            row = given["expandX"][starts[expert] + given["expandIdx"].view_as(ids)[token, choice]]
        elif expert < first_constant:
            row = given["oriX"][token] * (expert >= first_copy)
        else:
            a, b, v = (
                given[f"constExpert{n}"][expert - first_constant] for n in ("Alpha1", "Alpha2", "V")
            )
            row = a * given["oriX"][token] + b * v
        sums[token] += given["expertScales"][token, choice] * row
    return {"xOut": plus(sums, given.get("sharedExpertX"))}


@by_name("MoeDistributeCombine MoeDistributeCombineV2 MoeDistributeCombineV3", combine)
def combinations(make):
    blank = dict.fromkeys(["xActiveMask", "globalBs", "quantMode", "expertTokenNumsType"])
    for routing, width in routings(make):
        tokens = len(routing["expertIds"])
        if tokens:
            sent = dispatch(blank | routing | {"x": make(tokens, width)})
            given = routing | {"expandIdx": sent["expandIdx"], "epSendCounts": sent["epRecvCounts"]}
            given["expandX"] = make(*sent["expandX"].shape)
            if "constExpertNum" in given:
                given |= {
                    f"constExpert{name}": make(2, width) for name in ("Alpha1", "Alpha2", "V")
                }
                given["oriX"] = make(tokens, width)
            yield given
            yield given | {"sharedExpertX": make(tokens, width)}


def combine_and_normalize(given):
    x = combine(given)["xOut"][:, None] + given["residualX"]
    rstd = (x.square().mean(-1, keepdim=True) + given["normEps"]).rsqrt()
    return {"xOut": x, "yOut": x * rstd * given["gamma"], "rstdOut": rstd.float()}


@by_name("MoeDistributeCombineAddRmsNorm MoeDistributeCombineAddRmsNormV2", combine_and_normalize)
def _(make):
    for given in combinations(make):
        tokens, width = len(given["expertIds"]), given["expandX"].shape[1]
        yield given | {"residualX": make(tokens, 1, width), "gamma": make(width), "normEps": 0.25}
