"""An operator that takes indices tells the checker what they named (libacl/plan/follow.h)."""

import re
from fnmatch import fnmatch
from functools import cache
from pathlib import Path

from single_spec import load_single_types
from spec import load_operators
from spec_calls import KernelCall

LIBRARY = Path(__file__).parents[3] / "libacl"
FOLLOWING = {"FOLLOWED_STEP", "FOLLOWER", "plan_followed_step"}
INDICES = re.compile(
    r"index|indices|idx|slot|table|position|group_?list|expert_?ids", re.IGNORECASE
)

# Plans that are judged by their whole arguments, which are dense results or settings.
WHOLE = [
    "*_pool_backward",
    "atb_choose_experts",
    "atb_group_topk",
    "indexer_gradients",
    "moe_gating_top_k_backward",
    "moe_update_expert",
]


@cache
def calls():
    """The names that each C function mentions, by its file and its name."""
    found = {}
    for path in [*LIBRARY.glob("ops/*/*.c"), *LIBRARY.glob("engines/*/*.c")]:
        pattern = r"^(static )?Status\s(\w+)\([^;{}]*\{(.*?)^\}"
        for static, name, body in re.findall(
            pattern, path.read_text("utf-8"), re.MULTILINE | re.DOTALL
        ):
            found[path if static else None, name] = (path, set(re.findall(r"\w+", body)))
    return found


def has_follower(plan):
    reached, waiting = set(), {(None, f"plan_{plan}")} & calls().keys()
    while waiting:
        reached.add(function := waiting.pop())
        path, names = calls()[function]
        if names & FOLLOWING:
            return True
        waiting |= {(scope, n) for n in names for scope in (path, None)} & calls().keys() - reached
    return False


def takes_indices(entry):
    return not isinstance(entry.call, KernelCall) and any(
        INDICES.search(a.name) and a.role == "in" and a.is_tensor for a in entry.arguments
    )


def test_an_operator_with_indices_has_a_follower():
    operators = load_operators(LIBRARY / "ops")
    entries = [*operators, *load_operators(LIBRARY / "ops", "atb.toml")]
    entries += load_single_types(LIBRARY / "ops", operators)
    without = {e.call.plan for e in entries if takes_indices(e) and not has_follower(e.call.plan)}
    assert sorted(p for p in without if not any(fnmatch(p, whole) for whole in WHOLE)) == []
    assert [whole for whole in WHOLE if not any(fnmatch(p, whole) for p in without)] == []
