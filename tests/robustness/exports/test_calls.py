"""Every function of the headers. A new one needs its parameters in valid.py and bad.py."""

from robustness.exports.apart import assert_no_complaints


def test_c_refuses_each_bad_argument_and_state(with_library):
    assert_no_complaints("c_calls", env=with_library)


def test_api_and_acl_survive_each_wrong_python_value(with_library):
    assert_no_complaints("python_calls", env=with_library)


def test_atb_refuses_each_bad_argument():
    assert_no_complaints("atb_calls")
