# Prints how many tests passed and failed in the log of a step that exited with `status`.
# A step that runs neither cmocka nor pytest counts as one test.
/^\[  PASSED  \] [0-9]+ test/ { passed += $4 }
/^\[  FAILED  \] [0-9]+ test/ { failed += $4 }
/^=+ .* in [0-9.]+s.* =+$/ {
	for (i = 2; i < NF; i++) {
		if ($(i + 1) ~ /^passed/)
			passed += $i
		if ($(i + 1) ~ /^(failed|error)/)
			failed += $i
	}
}
END {
	if (status && !failed)
		failed = 1
	if (!passed && !failed)
		passed = 1
	print passed + 0, failed + 0
}
