"""Nothing public goes or changes unnoticed, and nothing becomes public by accident."""

import pytest

from compatibility import surface
from pyacl import Tensor, acl, api, ops

lists = pytest.mark.parametrize("name", surface.LEGENDS)


@pytest.fixture(scope="module")
def found():
    return surface.facts()


@lists
def test_all_that_is_listed_still_holds(found, name):
    gone = sorted(surface.listed(name) - found[name])
    assert not gone, f"users rely on these lines of {name}.txt:\n" + "\n".join(gone)


@lists
def test_all_that_is_public_is_listed(found, name):
    new = sorted(found[name] - surface.listed(name))
    assert not new, "run `./dev compatibility` to list:\n" + "\n".join(new)


def test_changes_show_in_the_lines_that_stand_for_them(found, monkeypatch):
    exports = surface.c_surface.exports()
    monkeypatch.setitem(exports, "aclnnCos", ["ascendcl"])
    monkeypatch.setitem(exports, "aclCreateTensor", ["ascendcl"])
    monkeypatch.delattr(api, "aclnnSin")
    monkeypatch.setattr(api, "aclnnAbsGetWorkspaceSize", api.aclnnAddGetWorkspaceSize)
    monkeypatch.setattr(api, "ACL_BF16", 28)
    monkeypatch.setattr(ops, "neg", ops.exp_)
    monkeypatch.delattr(ops, "exp")
    monkeypatch.delattr(Tensor, "numpy")
    monkeypatch.delattr(acl.rt, "malloc")
    changed = surface.facts()
    gone = sorted(line.partition("(")[0] for name in found for line in found[name] - changed[name])
    assert gone == [
        *("Abs", "Cos", "Exp", "Neg", "Sin", "acl.rt.malloc", "aclDataType ACL_BF16 = 27"),
        *("aclTensor *aclCreateTensor", "pyacl.Tensor.numpy"),
    ]


def test_adding_never_removes(tmp_path):
    (tmp_path / "usage.txt").write_text("kept\nlost\n")
    assert surface.add_new({"usage": {"kept", "new"}}, tmp_path) == ["usage.txt: lost"]
    assert surface.listed("usage", tmp_path) == {"kept", "lost", "new"}
