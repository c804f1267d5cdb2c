# Counts the lines that run, for `./dev coverage`.
options+=(-Db_coverage=true -Doptimization=1 -Dc_args=-O1)
