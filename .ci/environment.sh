# Sourced by the other scripts: stop at a failure, work in the root, and make throwaway environments.
set -euo pipefail
cd "$(dirname "$0")/.."

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

fresh_environment() {
    python3 -m venv "$scratch/$1"
    source "$scratch/$1/bin/activate"
}
