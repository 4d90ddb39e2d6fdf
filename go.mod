module cmpd

go 1.26.0

require (
	github.com/agext/levenshtein v1.2.1
	github.com/dop251/goja v0.0.0-20261118204651-8dfece3d1e1d
	golang.org/x/text v0.44.0
	pgregory.net/rapid v1.3.0
)

require (
	github.com/dlclark/regexp2/v2 v2.11.0 // indirect
	github.com/go-sourcemap/sourcemap v2.1.3+incompatible // indirect
	github.com/google/pprof v0.0.0-20230207041349-798e818bf904 // indirect
)
