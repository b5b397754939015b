#!/bin/sh
# Makes the secrets that docker-compose.yml mounts. It never replaces one.
set -eu

folder="${1:-$(dirname "$0")/secrets}"
mkdir -p "$folder"
chmod 700 "$folder"
# The folder keeps other users out. The files are mounted one by one, for users in containers.
umask 022
for name in master_key s3_access_key s3_secret_key grafana_password; do
    [ -s "$folder/$name" ] ||
        head -c 32 /dev/urandom | base64 | tr '+/' '-_' | tr -d '=\n' >"$folder/$name"
done
echo "The secrets are in $folder. Keep a copy of master_key: no document can be read without it."
