"""What the generator makes of a spec, and what it refuses."""

import pytest

from c_plans import collect_structs, plan_header, planning_function
from reference import reference_page
from spec import load_operators

FIRST = """
[Blend]
doc = "A blend."
args = "Tensor self, Tensor other, int64_t seedValue, out Tensor out"
dtypes = "float32 int32"
"""


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "family").mkdir()
        (tmp_path / "family" / "spec.toml").write_text(FIRST + text, encoding="utf-8")
        return load_operators(tmp_path)

    return load


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('plan = "plan_sub(plan, other, self, out)"', "plan is .*holds no C"),
        ('kernel = "MAP(plan, add, out)"', "kernel is .*holds no C"),
        ('kernel = "add"\noperands = "self REAL(1)"', "operands is .*holds no C"),
        ('kernel = "add"\ncompute_in = "self->dtype"', "compute_in is .*holds no C"),
        ('fixed = { axes = "MAX_RANK - 1" }', "fixed.axes is .*holds no C"),
        ('rename = { self = "a.b" }', "rename.self is .*holds no C"),
        ('foreach.ForeachBlend = "other=INTEGER(1)"', "holds no C"),
        ('check = "require_rank(self, 1, 1)"', "unknown key 'check'; the keys are"),
        ('inplace = "yes"', "inplace cannot be 'yes'"),
        ('rename = { selfie = "x" }', r"rename names \['selfie'\]"),
        ('rename = { self = "other" }', r"\['other'\] are given twice"),
        ('kernel = "add"\nplan = "add"', "plan is for plans"),
        ('after.self = "bool flag"', "need extends"),
        ('combinations = "self other\\nfloat32"', "a type for each"),
        ('combinations = "self seedValue\\nall all"', "'seedValue', which is not a tensor"),
        ('combinations = "self other\\nfloat32 float32"', "for self must cover"),
        ('[BlendV2]\nextends = "Blend"', r"\[BlendV2\]: it needs the key 'doc'"),
        ('[BlendV2]\nextends = "Bland"', "name an entry above"),
        ('[BlendV2]\nextends = "Blend"\nafter.seed = "bool flag"', r"name \['seed'\]"),
        ('[BlendV2]\nextends = "Blend"\nafter.self = "int64_t n=MAX_RANK"', "give a literal"),
    ],
)
def test_a_mistake_is_refused_with_its_place(load, text, message):
    with pytest.raises(SystemExit, match=message) as refusal:
        load(text)
    assert "family/spec.toml: [Blend" in str(refusal.value)


def test_a_later_version_shares_the_plan_and_the_struct(load):
    first, second = operators = load(
        """
        fixed = { rounds = 1, mode = "soft" }
        [BlendV2]
        extends = "Blend"
        doc = "A later blend."
        after.self = "int64_t rounds, DType? dtype, bool quickly"
        instead_of.other = "float other"
        hints = "quickly"
        """
    )
    names = [a.name for a in second.arguments]
    assert names == ["self", "rounds", "dtype", "quickly", "other", "seedValue", "out"]
    structs = collect_structs(operators)
    assert {name: f.c_type.strip() for name, f in structs["BlendArguments"].items()} == {
        "self": "const Tensor *",
        "other": "const Tensor *",
        "seed_value": "int64_t",
        "out": "Tensor *",
        "rounds": "int64_t",
        "mode": "Mode",
        "dtype": "DType",
    }
    assert plan_header(operators, structs).count("Status plan_blend(") == 1
    earlier, later = (planning_function("f", op, structs) for op in (first, second))
    assert ".rounds = 1" in earlier
    assert ".dtype = DT_NONE" in earlier
    assert ".rounds = arguments[1].integer" in later
    assert ".other = REAL(arguments[4].real)" in later
    assert ".mode = MODE_SOFT" in later


def test_the_reference_shows_notes_and_combinations(load):
    operators = load('combinations = "self other\\nfloat32 all\\nint32 int32"')
    page = reference_page(operators, {"family": "A note."})
    assert "## Family\n\nA note.\n" in page
    assert (
        "| `self` | `other` |\n|---|---|\n| float32 | int32, float32 |\n| int32 | int32 |" in page
    )
