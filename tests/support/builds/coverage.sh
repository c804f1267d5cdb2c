# Counts the lines that run, for `./dev coverage`.
options+=(-Db_coverage=true -Doptimization=1 -Dc_args=-O1 -Dc_link_args=-Wl,--exclude-libs=libgcov.a)

# gcov allocates, and writes files, as a process ends. These tests allow neither.
left_out="--ignore=tests/robustness/starvation/test_programs.py --ignore=tests/robustness/lifetime/test_full_disk.py"
left_out+=" --deselect=tests/runtime/tools/test_trace.py::test_a_full_disk_ends_the_trace_and_not_the_program"
runtime+=("PYTEST_ADDOPTS=$left_out")
