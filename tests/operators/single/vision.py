"""Cases of the types for boxes and regions."""

import itertools
import math
from functools import partial

import torch
import torch.nn.functional as F

from operators.single import older
from operators.single.older import gradients

VISION_CASES = {}
cases = partial(older.cases, table=VISION_CASES)
FLOAT32 = (torch.float32,)


def boxes(make, *shape):
    low = make(*shape, 2, low=0, high=4)
    return torch.cat([low, low + make(*shape, 2, low=1, high=4)], -1)


def centres_and_sides(box):
    return (box[..., :2] + box[..., 2:]) / 2, box[..., 2:] - box[..., :2]


def shared_area(a, b):
    sides = torch.minimum(a[..., 2:], b[..., 2:]) - torch.maximum(a[..., :2], b[..., :2])
    return sides.clamp(min=0).prod(-1)


def area(box, extra=0):
    return (centres_and_sides(box)[1] + extra).prod(-1)


def iou(a, b, extra=0):
    return shared_area(a, b) / (area(a, extra) + area(b, extra) - shared_area(a, b))


@cases("Iou")
def _(_name, make):
    for count in (19, 1030, 0):
        given = [boxes(make, count), boxes(make, 3)]
        a, b = given[0].double(), given[1].double()[:, None]
        yield given, {"eps": 0.25}, iou(a, b, 0.25)
        yield given, {"eps": 0.0, "mode": "iof"}, shared_area(a, b) / area(b)


def aspect_difference(a, b):
    first, second = (torch.atan2(*centres_and_sides(box)[1].unbind(-1)) for box in (a, b))
    return second - first


def fit(name, a, b):
    hull = torch.maximum(a[..., 2:], b[..., 2:]) - torch.minimum(a[..., :2], b[..., :2])
    if name[0] == "G":
        return iou(a, b) - 1 + (area(a) + area(b) - shared_area(a, b)) / hull.prod(-1)
    apart = centres_and_sides(a)[0] - centres_and_sides(b)[0]
    distance = iou(a, b) - apart.square().sum(-1) / hull.square().sum(-1)
    v = (aspect_difference(a, b) * 2 / math.pi) ** 2
    return distance if name[0] == "D" else distance - v * (v / (1 - iou(a, b) + v)).detach()


def corner_rows(columns, trans):
    rows = columns.T.double()
    low, high = rows[:, :2] - rows[:, 2:] / 2, rows[:, :2] + rows[:, 2:] / 2
    return torch.cat([low, high], 1) if trans else rows


@cases("GIoU", "DIoU", "CIoU")
def _(name, make):
    for trans, is_cross in itertools.product((False, True), repeat=2):
        given = [boxes(make, 19).T, boxes(make, 3 if is_cross else 19).T]
        a, b = (corner_rows(x, trans) for x in given)
        b = b.unsqueeze(1 if is_cross else 0)
        y = (fit(name, a, b), aspect_difference(a, b)) if name == "CIoU" else fit(name, a, b)
        yield given, {"trans": trans, "is_cross": is_cross}, y


@cases("GIoUGrad", "DIoUGrad", "CIoUGrad")
def _(name, make):
    for trans in (False, True):
        dy, a, b = make(19), boxes(make, 19).T, boxes(make, 19).T
        b[0::2, 0] = a[0::2, 0]  # ties

        def forward(a, b, trans=trans):
            return fit(name, corner_rows(a, trans), corner_rows(b, trans))

        yield [dy, a, b], {"trans": trans, "is_cross": False}, gradients(forward, dy, a, b)


@cases("BoundingBoxEncode", "BoundingBoxDecode", "YoloBoxesEncode")
def _(name, make):
    a, b, stride = boxes(make, 19), boxes(make, 19), make.indices(4, 19, dtype=torch.int32) + 1
    (centre, side), (to_centre, to_side) = (centres_and_sides(x.double()) for x in (a, b))
    scaling = {"means": (0.0, 0.5, -0.25, 0.125), "stds": (0.5, 0.25, 1.0, 2.0)}
    means, stds = map(torch.tensor, scaling.values())
    if name == "YoloBoxesEncode":
        place = ((to_centre - centre) / stride[:, None] + 0.5).clamp(1e-6, 1 - 1e-6)
        yield [a, b, stride], {}, torch.cat([place, (to_side / side).log()], 1)
    elif name == "BoundingBoxEncode":
        deltas = [(to_centre - centre) / (side + 1), ((to_side + 1) / (side + 1)).log()]
        yield [a, b], scaling, (torch.cat(deltas, 1) - means) / stds
    else:
        deltas = make(19, 4, low=-1, high=1)
        move, growth = (deltas.double() * stds + means).chunk(2, 1)
        centre, half = centre + move * (side + 1), (side + 1) * growth.exp().clamp(0.25, 4) / 2
        y = torch.cat([centre - half + 0.5, centre + half - 0.5], 1)
        y = y.clamp(min=0).minimum(torch.tensor([8, 6, 8, 6]))
        yield [a, deltas], scaling | {"max_shape": [7, 9], "wh_ratio_clip": 0.25}, y


@cases("RotatedBoxEncode", "RotatedBoxDecode")
def _(name, make):
    def deltas(a, b):
        (centre, side), (to_centre, to_side) = (centres_and_sides(x[..., :4]) for x in (a, b))
        turn = b[..., 4:].deg2rad().tan() - a[..., 4:].deg2rad().tan()
        return torch.cat([(to_centre - centre) / side, (to_side / side).log(), turn], -1)

    def moved(a, d):
        centre, side = centres_and_sides(a[..., :4])
        centre, half = centre + d[..., :2] * side, side * d[..., 2:4].exp() / 2
        angle = (a[..., 4:].deg2rad().tan() + d[..., 4:]).atan().rad2deg()
        return torch.cat([centre - half, centre + half, angle], -1)

    for n in (19, 0):
        a, b = (torch.cat([boxes(make, 2, n), make(2, n, 1, low=-60, high=60)], -1) for _ in "ab")
        b, code = (
            (b, deltas) if name == "RotatedBoxEncode" else (make(2, n, 5, low=0, high=1), moved)
        )
        y = code(a.double(), b.double())
        yield [a.mT.contiguous(), b.mT.contiguous()], {"weight": (1.0,) * 5}, y.mT


@cases("AnchorResponseFlags")
def _(_name, make):
    given, flags = boxes(make, 5), torch.zeros(7, 4, 3, dtype=torch.uint8)
    x, y = (centres_and_sides(given.double())[0] / torch.tensor([2, 1])).long().T
    flags[y, x] = 1
    attributes = {"featmap_size": [7, 4], "strides": [2, 1], "num_base_anchors": 3}
    yield [given], attributes, flags.flatten()


@cases("GridAssignPositive")
def _(_name, make):
    overlaps, flags = make(4, 30, low=0, high=1), make(30, low=-1, high=4) > 0
    overlaps[1] *= 0.125
    overlaps[0, 3:9] = 1
    (best, choice), (truth_best, truth_choice) = overlaps.max(0), overlaps.max(1)
    for assigns_all in (False, True):
        start = make(30)
        y = torch.where(flags & (best > 0.75), choice + 1, start)
        for i in (0, 2):
            chosen = overlaps[i] == truth_best[i]
            y[flags & (chosen if assigns_all else torch.arange(30) == truth_choice[i])] = i + 1
        inputs = [start, overlaps, flags.byte(), best, choice, truth_best, truth_choice]
        attributes = {"pos_iou_thr": 0.75, "min_pos_iou": 0.25, "gt_max_assign_all": assigns_all}
        yield [*inputs, torch.tensor(3)], attributes, y


def outline(box):
    x, y, width, height, degrees = box.tolist()
    turn = complex(math.cos(math.radians(degrees)), math.sin(math.radians(degrees)))
    signs = ((1, 1), (-1, 1), (-1, -1), (1, -1), (1, 1))
    return [complex(x, y) + turn * complex(i * width, j * height) / 2 for i, j in signs]


def rotated_overlap(a, b):
    """By Green's theorem, over the parts of each outline that are inside the other."""

    def cross(p, q):
        return (p.conjugate() * q).imag

    total = 0
    for own, other in itertools.permutations((outline(a), outline(b))):
        for p, q in itertools.pairwise(own):
            begin, end = 0, 1
            for r, s in itertools.pairwise(other):
                inside, rate = cross(s - r, p - r), cross(s - r, q - p)
                begin = max(begin, -inside / rate) if rate > 0 else begin
                end = min(end, -inside / rate) if rate < 0 else end
            total += max(end - begin, 0) * cross(p, q) / 2
    return total


def rotated_iou(a, b):
    shared = rotated_overlap(a, b)
    return shared / (float(a[2] * a[3] + b[2] * b[3]) - shared)


def rotated_boxes(make, count, has_corners):
    """As the operator takes them, and with centres."""
    given = torch.cat([boxes(make, count), make(count, 1, low=-180, high=180)], 1)
    wide = given.double()
    centred = torch.cat([*centres_and_sides(wide[:, :4]), wide[:, 4:]], 1)
    return given, centred if has_corners else wide


@cases("RotatedOverlaps", "RotatedIou")
def _(name, make):
    measure = rotated_iou if name == "RotatedIou" else rotated_overlap
    for trans in (False, True):
        (a, rows), (b, columns) = rotated_boxes(make, 6, trans), rotated_boxes(make, 8, trans)
        y = [[measure(p, q) for q in columns.chunk(2)[i // 3]] for i, p in enumerate(rows)]
        inputs = [a.view(2, 3, 5).mT, b.view(2, 4, 5).mT]
        yield inputs, {"trans": trans}, torch.tensor(y, dtype=torch.float64).view(2, 3, 4)
    same = torch.tensor([1, 2, 3, 4, 30], dtype=make.dtype).view(1, 5, 1)
    yield [same, same], {}, torch.full((1, 1, 1), 1 if name == "RotatedIou" else 12).double()


def suppress(given, scores, least, measure=iou):
    kept, given = [], given.double()
    for i in scores.argsort(descending=True, stable=True).tolist():
        if scores[i] > least and all(measure(given[i], given[j]) <= 0.25 for j in kept):
            kept.append(i)
    return kept


def int32(values):
    return torch.tensor(values, dtype=torch.int32)


@cases("NonMaxSuppressionV4")
def _(_name, make):
    for count, limit in ((24, 3), (24, 30), (0, 2)):
        given, scores = boxes(make, count), make(count)
        kept = suppress(given, scores, -3)[:limit]
        given[::2] = given[::2].roll(2, 1)  # the corners may be in either order
        y = int32(kept + [0] * (limit - len(kept))), int32(len(kept))
        yield [given, scores, limit, torch.tensor(0.25), torch.tensor(-3.0)], {}, y


@cases("NMSWithMask")
def _(_name, make):
    rows, mask = torch.cat([boxes(make, 20), make(20, 4)], 1), torch.zeros(20, dtype=torch.uint8)
    mask[suppress(rows[:, :4], rows[:, 4], -math.inf)] = 1
    yield [rows], {"iou_threshold": 0.25}, (rows[:, :5], torch.arange(20).int(), mask)


@cases("RotatedNMS")
def _(_name, make):
    for mode, limit in ((0, 2), (1, -1)):
        (given, centred), scores = rotated_boxes(make, 12, mode), make(12)
        centred[:, 4] *= -1 if mode else 1
        kept = suppress(centred, scores, -2, rotated_iou)[: limit if limit > 0 else None]
        attributes = {"iou_threshold": 0.25, "score_threshold": -2.0, "max_output_size": limit}
        yield [given, scores, int32(0)], attributes | {"mode": mode}, (given[kept], int32(kept))


@cases("BatchMultiClassNonMaxSuppression", dtypes=FLOAT32)
def _(_name, make):
    for per_anchor, room in ((1, 4), (3, 8)):
        given, scores = boxes(make, 2, 6, per_anchor), make(2, 6, 3)
        y, counts = torch.zeros(2, room, 6), []
        for image in range(2):
            own = given[image].expand(6, 3, 4)
            rows = [
                [*own[i, c], scores[image, i, c], c]
                for c in range(3)
                for i in suppress(own[:, c], scores[image, :, c], 0)[:2]
            ]
            rows = sorted(rows, key=lambda row: -row[4])[:room]
            y[image, : len(rows)] = torch.tensor(rows)
            counts.append(len(rows))
        attributes = {"score_threshold": 0.0, "iou_threshold": 0.25}
        attributes |= {"max_size_per_class": 2, "max_total_size": room}
        yield [given, scores], attributes, (y[..., :4], y[..., 4], y[..., 5], int32(counts))


def bin_weights(low, high, bins, length, samples, mode):
    start, size = low / 2, (high - low + (mode == 1)) / 2
    start, size = (start - 0.5, size) if mode > 1 else (start, max(size, 1))
    samples = samples or max(math.ceil(size / bins), 0)
    at = start + (torch.arange(bins * samples).double() + 0.5) * size / bins / max(samples, 1)
    hats = (1 - (at.clamp(0, length - 1)[:, None] - torch.arange(length)).abs()).clamp(min=0)
    hats *= ((at >= -1) & (at <= length))[:, None]
    return hats.view(bins, samples, length).sum(1) / max(samples, 1)


@cases("ROIAlign", "ROIAlignGrad")
def _(name, make):
    rois = [[1, 1.25, 2, 9, 7.5], [0, -61, -7, 45, 30], [1, 3, 3, 3.5, 3], [0, 9, 8, 2, 1]]
    x, grad, given = make(2, 70, 5, 6), make(4, 70, 2, 3), torch.tensor(rois, dtype=make.dtype)
    for samples, mode in ((2, 0), (0, 1), (0, 2), (3, 3)):

        def align(x, options=(samples, mode)):
            return torch.stack([
                bin_weights(y1, y2, 2, 5, *options) @ x[n] @ bin_weights(x1, x2, 3, 6, *options).T
                for n, x1, y1, x2, y2 in rois
            ])  # fmt: skip

        attributes = {"spatial_scale": 0.5, "pooled_height": 2, "pooled_width": 3}
        attributes |= {"sample_num": samples, "roi_end_mode": mode}
        if name == "ROIAlign":
            yield [x, given], attributes, align(x.double())
        else:
            attributes["xdiff_shape"] = list(x.shape)
            yield [grad, given], attributes, *gradients(align, grad, x)


@cases("PSROIPoolingV2", "PSROIPoolingGradV2D")
def _(name, make):
    rois = [[0, 1.25, 2, 9, 7.75], [1, -6, -7, 45, 30], [1, 3, 3, 1, 1], [0, 40, 8, 42, 9]]
    x, grad = make(2, 8, 5, 6), make(4, 2, 2, 2)

    def span(low, high, i):
        start, size = round(low) / 2, max((round(high + 1) - round(low)) / 2, 0.1) / 2
        return slice(max(int(start + i * size), 0), max(math.ceil(start + (i + 1) * size), 0))

    def pool(x):
        parts = [
            x[n, 4 * c + 2 * i + j, span(y1, y2, i), span(x1, x2, j)]
            for n, x1, y1, x2, y2 in rois
            for c, i, j in itertools.product(range(2), repeat=3)
        ]
        return torch.stack([part.sum() / max(part.numel(), 1) for part in parts]).view(4, 2, 2, 2)

    given = torch.tensor(rois, dtype=make.dtype).view(2, 2, 5).mT
    attributes = {"spatial_scale": 0.5, "output_dim": 2, "group_size": 2}
    if name == "PSROIPoolingV2":
        yield [x, given], attributes, pool(x.double())
    else:
        yield [grad, given], attributes | {"input_size": [5, 6]}, *gradients(pool, grad, x)


@cases("DeformableOffsets", "DeformableOffsetsGrad", dtypes=FLOAT32)
def _(name, make):
    x, offsets = make(2, 5, 6, 140, low=-1, high=1), make(2, 3, 5, 36, low=-2, high=2)
    rows = (torch.arange(3)[:, None] * 2 - 1 + torch.arange(2)).view(6, 1)
    columns = (torch.arange(5)[:, None] - 2 + torch.arange(3) * 2).view(15)

    def deform(x, offsets):
        by_part = offsets.view(2, 3, 5, 3, 2, 2, 3).permute(3, 0, 4, 1, 5, 2, 6)
        across, down, weight = by_part.reshape(3, 4, 6, 15)
        grid = torch.stack([(columns + across) / 5, (rows + down) / 4], -1) * 2 - 1
        sampled = F.grid_sample(x.movedim(3, 1).reshape(4, 70, 5, 6), grid, align_corners=True)
        return (sampled * weight[:, None]).view(2, 140, 6, 15).movedim(1, 3)

    attributes = {"strides": [1, 2, 1, 1], "pads": [1, 0, 2, 1], "dilations": [1, 1, 2, 1]}
    attributes |= {"ksize": [2, 3], "data_format": "NHWC", "deformable_groups": 2}
    if name == "DeformableOffsets":
        yield [x, offsets], attributes, deform(x.double(), offsets.double())
    else:
        grad = make(2, 6, 15, 140, low=-1, high=1)
        yield [grad, x, offsets], attributes, gradients(deform, grad, x, offsets)
