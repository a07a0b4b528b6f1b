#compdef jeheap
# It reads the tool's own help, so it cannot fall behind.

local -a commands flags choices
commands=(${(f)"$(jeheap --help | sed -n '/^Subcommands:/,/^$/s/^  \([a-z0-9]*\)  */\1:/p')"})
local command=top
[[ -z ${commands[(r)${(b)words[2]}:*]} ]] || command=$words[2]
local help=$(jeheap $command --help)
local -i separator=${words[(i)--]}

if [[ $command == run ]] && (( CURRENT > separator )); then
  shift separator words
  (( CURRENT -= separator ))
  _normal
elif [[ $PREFIX == -* ]]; then
  flags=(${(f)"$(grep -oE -- '(^ +|,)--[a-z_-]+' <<<$help | tr -d ' ,')"})
  compadd -a flags
elif (( CURRENT == 2 )); then
  _describe command commands || _files
else
  choices=(${(s:|:)"$(awk -v flag=$words[CURRENT-1] '$1 == flag && $2 ~ /^[a-z_]+\|/ { print $2 }' <<<$help)"})
  if (( $#choices )); then compadd -a choices; else _files; fi
fi
