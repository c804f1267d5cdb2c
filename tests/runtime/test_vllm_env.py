"""`pyacl vllm-env`, short of installing anything. `./dev test-vllm` uses the whole command."""

from zipfile import ZipFile

from pyacl.cli.vllm_env import copy_python_parts
from support.toolkit import PYACL, run


def test_a_folder_with_other_files_is_left_alone(tmp_path):
    (tmp_path / "mine").touch()
    result = run([*PYACL, "vllm-env", tmp_path], check=False)
    assert result.returncode == 2
    assert f"{tmp_path} holds other files; name a new or empty folder" in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["mine"]


def test_a_file_is_no_folder(tmp_path):
    (tmp_path / "mine").write_text("text")
    result = run([*PYACL, "vllm-env", tmp_path / "mine"], check=False)
    assert (result.returncode, (tmp_path / "mine").read_text()) == (1, "text")
    assert f"{tmp_path}/mine: File exists" in result.stderr


def test_only_the_python_of_a_wheel_is_kept(tmp_path):
    kept, dropped = ["p/ops/solve.py"], ["p/_cann_ops_custom/a.py", "p/p_C.so"]
    with ZipFile(tmp_path / "whole", "w") as wheel:
        for name in kept + dropped:
            wheel.writestr(name, name)
        wheel.writestr("p.dist-info/RECORD", "".join(f"{name},,\n" for name in kept + dropped))
    copy_python_parts(tmp_path / "whole", tmp_path / "part")
    with ZipFile(tmp_path / "part") as wheel:
        assert {name: wheel.read(name).decode() for name in wheel.namelist()} == {
            "p/ops/solve.py": "p/ops/solve.py",
            "p.dist-info/RECORD": "p/ops/solve.py,,\n",
        }
