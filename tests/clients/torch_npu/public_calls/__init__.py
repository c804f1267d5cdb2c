"""A case for every public call of the wheel's modules, which test_public_calls.py runs.

Each file in `topics/` is found by itself. One that names another module adds that to the sweep:

    covers = cases.of("npu")

    @covers("manual_seed initial_seed")
    def a_seed_is_read_back():
        ...

A case has a process and a working folder of its own, in which no device has started. It is left
out for a release that lacks its first name.
"""
