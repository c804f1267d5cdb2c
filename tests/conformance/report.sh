#!/bin/sh
# report.sh FOLDER SECONDS PROGRAM...: runs each case of each program in a process of its own. Prints
# the report, and keeps it as FOLDER/report.txt. Fails unless every case passed or was skipped.
set -u
out=$1 limit=$2
shift 2
export LD_LIBRARY_PATH="$ACL_ROOT/lib64${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
passed=0 differed=0 skipped=0 unbuilt=0

say() { printf '%s\n' "$*" | tee -a "$out/report.txt"; }
quote() { sed 's/^/        /' | tee -a "$out/report.txt"; }

run_case() {
    timeout -k 10 "$limit" "$out/$1" "$2" </dev/null >"$out/case.log" 2>&1
    status=$?
    case $status in
    0) passed=$((passed + 1)) verdict=pass ;;
    77) skipped=$((skipped + 1)) verdict=skipped ;;
    *) differed=$((differed + 1)) verdict=DIFFERS ;;
    esac
    case $status in
    0 | 1 | 77) ending= ;;
    124) ending=": no end after $limit s" ;;
    *) ending=": ended with status $status" ;;
    esac
    say "$verdict $1/$2$ending"
    tail -n 20 "$out/case.log" | quote
}

: >"$out/report.txt" || exit
say "Conformance of $ACL_ROOT, on $(uname -srm)"
say "Cases $(cat ./*.[ch] | cksum | cut -d' ' -f1)"
for program; do
    if [ ! -x "$out/$program" ]; then
        unbuilt=$((unbuilt + 1))
        say "NOT BUILT $program"
        head -n 20 "$out/$program.log" | quote
        continue
    fi
    for name in $(sed -n 's/^[A-Z_]*CASE(\([a-z0-9_]*\)).*/\1/p' "$program.c"); do
        run_case "$program" "$name"
    done
done
say "$passed passed, $differed differed, $skipped skipped; files not built: $unbuilt"
echo "This report is in $(cd "$out" && pwd)/report.txt"
[ $((differed + unbuilt)) = 0 ]
