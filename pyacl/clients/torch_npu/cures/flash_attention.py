"""transformers' flash_attention_2, whose NPU functions drop the options that they do not name."""

import functools
import inspect
import sys
from typing import Any

import torch_npu

from ..cure import Kernel, Say, cure

_MODULE = "transformers.integrations.npu_flash_attention"
_BAND_MODE = 4
_OPTIONS = ("window_size", "softcap", "s_aux")


def _longest(totals: list[int]) -> int:
    return max((end - begin for begin, end in zip(totals, totals[1:])), default=0)


def _attend_in_window(given: dict[str, Any], left: int, right: int) -> Any:
    """None if the window hides no key. A negative side has no limit, as in flash-attn."""
    q, k = given["q"], given["k"]
    if "cu_seqlens_q" in given:
        q_totals, k_totals = given["cu_seqlens_q"].tolist(), given["cu_seqlens_k"].tolist()
        queries, keys = _longest(q_totals), _longest(k_totals)
        layout = {
            "input_layout": "TND",
            "actual_seq_qlen": q_totals[1:],
            "actual_seq_kvlen": k_totals[1:],
        }
    else:
        queries, keys, layout = q.shape[1], k.shape[1], {"input_layout": "BSND"}
    left, right = keys if left < 0 else left, queries if right < 0 else right
    if left >= keys - 1 and (given["causal"] or right >= queries - 1):
        return None
    scale = given["softmax_scale"]
    return torch_npu.npu_fusion_attention(
        q,
        k,
        given["v"],
        q.shape[-2],
        atten_mask=sys.modules[_MODULE].get_attn_mask_npu(q.device),
        scale=q.shape[-1] ** -0.5 if scale is None else scale,
        keep_prob=1 - given["dropout_p"],
        pre_tockens=left,
        next_tockens=0 if given["causal"] else right,
        sparse_mode=_BAND_MODE,
        **layout,
    )[0]


def _with_options(function: Kernel, say: Say) -> Kernel:
    signature = inspect.signature(function)
    missing = [name for name in _OPTIONS if name not in signature.parameters]

    @functools.wraps(function)
    def attend(*arguments: Any, **options: Any) -> Any:
        dropped = {name: options.pop(name, None) for name in missing}
        if dropped.get("softcap") or dropped.get("s_aux") is not None:
            say()
            option = "softcap" if dropped.get("softcap") else "attention sinks (s_aux)"
            raise ValueError(
                f"flash_attention_2 on an NPU has no {option}; use attn_implementation='eager'"
            )
        if dropped.get("window_size") is not None:
            given = signature.bind(*arguments, **options)
            given.apply_defaults()
            result = _attend_in_window(given.arguments, *dropped["window_size"])
            if result is not None:
                say()
                return result
        return function(*arguments, **options)

    # transformers passes only the options that the signature names.
    keyword = inspect.Parameter.KEYWORD_ONLY
    added = [inspect.Parameter(name, keyword, default=None) for name in missing]
    parameters = sorted([*signature.parameters.values(), *added], key=lambda each: each.kind)
    attend.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    return attend


@cure(
    "flash-attention-window",
    wheels=["2.13.0"],
    fault="transformers' flash_attention_2 applies no sliding window, soft cap or attention sinks",
    module=_MODULE,
)
def _flash_attention(say: Say) -> None:
    module = sys.modules[_MODULE]
    for name in ("npu_flash_attn_func", "npu_flash_attn_varlen_func"):
        setattr(module, name, _with_options(getattr(module, name), say))
