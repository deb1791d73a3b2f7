#!/bin/bash
# Completes the words of `parley`. It asks the command itself, and so knows what that knows.
_parley() {
  local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} known
  if ((COMP_CWORD == 1)); then
    known=$("$1" --help | sed -n '/^Subcommands/I,$s/^  \([^ ]\+\) .*/\1/p')
  elif [[ $before == --set ]]; then
    known=$("$1" info --json | sed -n '/^  "parameters"/,/^  }/s/^    "\(.*\)": {$/\1=/p')
    compopt -o nospace 2>/dev/null
  elif [[ $word == -* && ${COMP_WORDS[1]} != c[c+]* && ${COMP_WORDS[1]} != fortran ]]; then
    known=$("$1" "${COMP_WORDS[1]}" --help 2>/dev/null | grep -oE '^ +-[^ ,]*(, *-[^ ]*)?' | tr , ' ')
  fi
  mapfile -t COMPREPLY < <(compgen -W "$known" -- "$word")
}
complete -o default -F _parley parley
