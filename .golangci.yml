version: "2"
linters:
  default: standard
  enable: [bodyclose, errorlint, gocognit, gocritic, misspell, nolintlint, revive, unconvert]
  settings:
    gocognit:
      min-complexity: 35
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [cmpd]
