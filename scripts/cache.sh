# What the set-up scripts share. Each fills one folder of $TENSORX_CACHE, and needs no root.
set -euo pipefail

python=${PYTHON:-python3}
installers=$TENSORX_CACHE/installers

# usage: begin FOLDER INPUT...
# Ends the script if FOLDER has been set up from these inputs, which are words or files. Else it
# locks the folder. The script calls `finish` when the folder is whole.
begin() {
  local folder=$1 input digest
  shift
  digest=$(for input; do if [ -f "$input" ]; then cat "$input"; else echo "$input"; fi; done | cksum)
  stamp="$folder/installed-${digest%% *}"
  [ ! -e "$stamp" ] || exit 0
  mkdir -p "$(dirname "$folder")"
  exec 9>"$folder.lock"
  flock 9
  [ ! -e "$stamp" ] || exit 0
  echo "Setting up $folder"
}

finish() {
  rm -f "${stamp%-*}"-*
  touch "$stamp"
}

# Puts one package in the environment that holds the programs which install all the others.
need_installer() (
  begin "$installers" "$1" >/dev/null
  [ -x "$installers/bin/pip" ] || "$python" -m venv "$installers"
  "$installers/bin/pip" install --quiet "$1"
  touch "$stamp"
)
