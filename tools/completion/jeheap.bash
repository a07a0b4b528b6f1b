# Completion for jeheap. It reads the tool's own help, so it cannot fall behind.
# shellcheck shell=bash

_jeheap() {
  local word=${COMP_WORDS[COMP_CWORD]} flag=${COMP_WORDS[COMP_CWORD - 1]} command=${COMP_WORDS[1]} commands help words=
  # bash makes three words of --flag=value.
  [[ $word != = ]] || word=
  [[ $flag != = ]] || flag=${COMP_WORDS[COMP_CWORD - 2]}
  commands=$(jeheap --help | sed -n '/^Subcommands:/,/^$/s/^  \([a-z0-9]*\) .*/\1/p')
  [[ $'\n'$commands$'\n' == *$'\n'"$command"$'\n'* ]] || command=top
  help=$(jeheap "$command" --help)

  if [[ $command == run && " ${COMP_WORDS[*]:0:COMP_CWORD} " == *" -- "* ]]; then
    [[ $flag != -- ]] || words=$(compgen -c -- "$word" | sort -u)
  elif [[ $word == -* ]]; then
    words=$(grep -oE -- '(^ +|,)--[a-z_-]+' <<<"$help" | tr -d ' ,')
  elif ((COMP_CWORD == 1)); then
    words=$commands
  else
    words=$(awk -v flag="$flag" '$1 == flag && $2 ~ /^[a-z_]+\|/ { gsub(/\|/, " ", $2); print $2 }' <<<"$help")
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}

complete -o default -F _jeheap jeheap
