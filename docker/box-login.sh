#!/usr/bin/env bash
# box-login.sh NAME           gives a box its own login at the broker, and prints its [fleet] keys
# box-login.sh --remove NAME  takes the login away
# A box may send only under its own name, and can read no events.
set -euo pipefail
export LC_ALL=C
umask 077
cd "$(dirname "${BASH_SOURCE[0]}")"

fail() { echo "box-login.sh: $*" >&2; exit 1; }

name=${*: -1}
[[ $# = 1 || ($# = 2 && $1 = --remove) ]] || fail "give a box's NAME, or --remove NAME."
[[ $name =~ ^[A-Za-z0-9_][A-Za-z0-9_-]{0,63}$ && $name != hub ]] ||
    fail "name the box with up to 64 of A-Z, a-z, 0-9, - and _, and not 'hub'."

mkdir -p logins
file=logins/$name.password
if [ $# = 2 ]; then
    [ -e "$file" ] || fail "no box is called $name."
    rm "$file"
else
    [ -s "$file" ] || od -An -N24 -tx1 /dev/urandom | tr -d ' \n' >"$file"
    printf 'box = "%s"\nuser = "%s"\npassword = "%s"\n' "$name" "$name" "$(cat "$file")"
fi

shopt -s nullglob
{
    echo 'users: ['
    # shellcheck disable=SC2016 # the broker expands it
    echo '  {user: hub, password: $HUB_PASSWORD}'
    for file in logins/*.password; do
        box=$(basename "$file" .password)
        cat <<USER
  {
    user: "$box", password: "$(cat "$file")"
    permissions: {
      publish: ["workface.batches.$box", "workface.heartbeats.$box"]
      subscribe: ["_INBOX.$box.>"]
    }
  }
USER
    done
    echo ']'
} >logins/users.new
mv logins/users.new logins/users.conf
echo "A running broker takes this in with: docker compose --file compose.hub.yaml restart broker" >&2
