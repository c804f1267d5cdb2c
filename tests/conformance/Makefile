# ACL_ROOT=/path/to/toolkit make: builds the cases against that installation, runs them and reports.
# docs/conformance.md has the rest.
OUT = out
TIME_LIMIT = 120
FILES = $(sort $(basename $(wildcard *.c)))
CFLAGS ?= -O1 -Wall

# ACL_ROOT is left to the shell, so that it may hold spaces. The driver's symbols are found when a
# case runs.
FLAGS = $(CFLAGS) -pthread -I"$$ACL_ROOT/include" -I"$$ACL_ROOT/include/aclnn" -o "$(OUT)/$@" $@.c \
    -L"$$ACL_ROOT/lib64" -Wl,--allow-shlib-undefined $(LIBRARIES) -lascendcl

.PHONY: report prepare $(FILES)

report: $(FILES)
	@sh report.sh "$(OUT)" "$(TIME_LIMIT)" $(FILES)

prepare:
	@test -f "$$ACL_ROOT/include/acl/acl.h" || { \
	    echo "ACL_ROOT is '$$ACL_ROOT'; give the absolute path that holds include/acl/acl.h and lib64/" >&2; \
	    exit 1; }
	@mkdir -p "$(OUT)"

graphs operators: LIBRARIES = -lopapi -lnnopbase
single_operators: LIBRARIES = -lacl_op_compiler

# Clients are C++, so an installation's headers need not be valid C. A file that builds as neither
# leaves only its log, for the report.
$(FILES): prepare
	@rm -f "$(OUT)/$@"
	@{ $(CC) -std=gnu11 -Werror=implicit-function-declaration $(FLAGS) || \
	    $(CXX) -x c++ $(FLAGS); } >"$(OUT)/$@.log" 2>&1 || true
