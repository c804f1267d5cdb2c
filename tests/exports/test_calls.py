"""Every function of the headers. A new one needs its parameters in valid.py and bad.py."""

from exports.apart import assert_no_complaints


def test_c_refuses_each_bad_argument_and_state(with_library):
    assert_no_complaints("c_calls", env=with_library)
