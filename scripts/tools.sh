# shellcheck shell=bash
# Sourced by the other scripts: installs programs from conda-forge into .tools/.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
tools=$root/.tools

say() { printf '\n== %s\n' "$*"; }
die() {
  printf '%s: %s\n' "${0##*/}" "$*" >&2
  exit 1
}

conda_program() { command -v micromamba || command -v mamba || command -v conda; }

# install_tools NAME PACKAGE... fills .tools/NAME, unless it already holds exactly these
# packages. It returns 1 where they are missing and there is nothing to install them with.
install_tools() {
  local prefix=$tools/$1 conda
  shift
  [ "$(cat "$prefix/.packages" 2>/dev/null)" != "$*" ] || return 0
  conda=$(conda_program) || return 1
  say "Installing $* into ${prefix#"$root"/}"
  rm -rf "$prefix"
  mkdir -p "$tools"
  "$conda" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@" \
    >"$prefix.log" 2>&1 || {
    tail -n 20 "$prefix.log" >&2
    die "could not install $*"
  }
  echo "$*" >"$prefix/.packages"
}

# Puts Terraform, the AWS provider (in plugins/) and moto into .tools/aws.
install_aws_tools() {
  install_tools aws terraform=1.15.5 terraform-provider-aws=6.46.0 moto=5.1.22 flask flask-cors python=3.12
}

# The linters, the oldest Terraform and the OpenTofu that cmpd is tested on, sshd, conftest, Vault, and small providers.
install_test_tools() {
  install_tools lint golangci-lint=2.12.2 shellcheck=0.11.0 biome=2.4.10 docker-compose=5.5.1 &&
    install_tools terraform-1.5 terraform=1.5.7 &&
    install_tools tofu opentofu=1.11.5 &&
    install_tools openssh openssh=10.5p1 &&
    install_tools conftest conftest=0.68.0 &&
    install_tools vault vault=2.0.1 &&
    install_tools providers terraform-provider-{external=2.4.0,local=2.9.0,null=3.3.0,random=3.9.0}
}

# The further providers that resource mappings are checked against, CloudFormation's schemas, and Checkov.
install_peers() {
  install_tools schemas terraform-provider-google=7.33.0 terraform-provider-azurerm=4.74.0 &&
    install_tools cfn-schemas --no-deps cfn-lint=1.47.1 &&
    install_tools checkov checkov=3.2.489 python=3.12
}

# A real Gitea, and the documents in which GitHub describes its API and its events.
install_forges() {
  install_tools gitea gitea=1.25.5 && install_npm github-api @octokit/openapi@23.0.2 @octokit/openapi-webhooks@12.1.0
}

# Builds OTF, a server that speaks the API of Terraform Enterprise, into .tools/otf.
install_otf() {
  local version=v0.6.3
  [[ $(go version -m "$tools/otf/bin/otfd" 2>/dev/null) != *github.com/leg100/otf?"$version"* ]] || return 0
  say "Building OTF $version into .tools/otf"
  GOBIN=$tools/otf/bin go install "github.com/leg100/otf/cmd/otfd@$version"
}

# install_npm NAME PACKAGE... fills .tools/NAME, with the machine's Node.js where it has one.
install_npm() {
  local prefix=$tools/$1 packages=("${@:2}")
  if ! command -v node >/dev/null || ! command -v npm >/dev/null; then
    install_tools node nodejs=22.22.3 || return 1
    PATH=$tools/node/bin:$PATH
  fi
  [ "$(cat "$prefix/.packages" 2>/dev/null)" != "${packages[*]}" ] || return 0
  say "Installing ${packages[*]} into ${prefix#"$root"/}"
  rm -rf "$prefix"
  mkdir -p "$prefix"
  npm install --prefix "$prefix" --save-exact --ignore-scripts --no-audit --no-fund --loglevel error "${packages[@]}" ||
    die "could not install ${packages[*]}"
  echo "${packages[*]}" >"$prefix/.packages"
}

# A ServiceNow client that others wrote.
install_servicenow_client() {
  install_npm servicenow-client servicenow-rest-api@1.2.2 axios@0.21.4 follow-redirects@1.16.3
}

# Puts the compiler of the pages into .tools/templ, in the version of the library in go.mod.
install_templ() {
  local version
  version=$(cd "$root" && go list -m -f '{{.Version}}' github.com/a-h/templ)
  [ "$("$tools/templ/templ" version 2>/dev/null)" != "$version" ] || return 0
  say "Installing templ $version into .tools/templ"
  GOBIN=$tools/templ go install "github.com/a-h/templ/cmd/templ@$version"
}

# Installs axe-core, and Debian's Chromium if the machine has none. It returns 1 where it can't.
install_browser() {
  install_npm axe axe-core@4.14.1 || return 1
  command -v /usr/lib/chromium/chromium-headless-shell chromium >/dev/null && return 0
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get --yes --quiet=2)
  [ "$(id -u)" = 0 ] || apt=(sudo --non-interactive "${apt[@]}")
  say "Installing chromium"
  { "${apt[@]}" update && "${apt[@]}" install --no-install-recommends chromium-headless-shell fonts-liberation; } >"$tools/chromium.log" 2>&1 || {
    tail -n 20 "$tools/chromium.log" >&2
    return 1
  }
  command -v chromium-headless-shell >/dev/null
}

# Unpacks Debian's PgBouncer into .tools/pgbouncer, since installing it would start a service. It returns 1 where it can't.
install_pgbouncer() {
  local prefix=$tools/pgbouncer package
  [ ! -x "$prefix/usr/sbin/pgbouncer" ] || return 0
  command -v apt-get >/dev/null || return 1
  say "Installing pgbouncer into .tools/pgbouncer"
  mkdir -p "$prefix"/{lib,lists/partial,cache/archives/partial}
  local apt=(apt-get --yes --quiet=2 -o Debug::NoLocking=1 -o "Dir::State::Lists=$prefix/lists" -o "Dir::Cache=$prefix/cache")
  { "${apt[@]}" update && "${apt[@]}" install --reinstall --download-only --no-install-recommends pgbouncer; } >"$prefix.log" 2>&1 || {
    tail -n 20 "$prefix.log" >&2
    return 1
  }
  for package in "$prefix"/cache/archives/*.deb; do
    dpkg-deb --extract "$package" "$prefix"
  done
  find "$prefix/usr" -name '*.so.*' -exec cp -P {} "$prefix/lib" \;
  rm -rf "$prefix"/{lists,cache}
}

# Uses the machine's PostgreSQL where it has one. Debian keeps the server off PATH.
need_postgres() {
  if command -v initdb >/dev/null || compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null; then
    return 0
  fi
  install_tools postgres postgresql=17 ||
    die "PostgreSQL 15 or later is missing: install it (apt-get install postgresql), or install micromamba"
  PATH=$tools/postgres/bin:$PATH
}

# need_program PROGRAM PACKAGE uses the machine's own, or else installs one.
need_program() {
  command -v "$1" >/dev/null && return 0
  install_tools "$1" "$2" || die "$1 is missing: install it, or install micromamba so that this script can"
  PATH=$PATH:$tools/$1/bin
}
