version: "2"
linters:
  default: standard
  enable: [bodyclose, errorlint, gocognit, gocritic, misspell, nolintlint, revive, unconvert]
  settings:
    gocognit:
      min-complexity: 35
  exclusions:
    presets: [std-error-handling]
    rules:
      # Tests import servertest with a dot, so that they read as what a user does.
      - {path: _test\.go, linters: [revive], text: dot-imports, source: servertest}
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [cmpd]
