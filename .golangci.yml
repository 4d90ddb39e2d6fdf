version: "2"
linters:
  default: standard
  enable: [bodyclose, errorlint, gocognit, gocritic, lll, misspell, nolintlint, revive, unconvert]
  settings:
    gocognit:
      min-complexity: 35
    lll:
      line-length: 120
      tab-width: 4
  exclusions:
    presets: [std-error-handling]
    rules:
      # A struct tag can't be broken over lines.
      - linters: [lll]
        source: '`(json|query|path|header|cookie|doc|db):"'
      # Tests hold templates and JSON as text, and the linter can't tell those lines from code.
      - {path: _test\.go, linters: [lll]}
      # Tests import servertest with a dot, so that they read as what a user does.
      - {path: _test\.go, linters: [revive], text: dot-imports, source: servertest}
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [cmpd]
