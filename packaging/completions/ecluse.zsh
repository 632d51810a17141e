#compdef ecluse
# Completion for zsh. `ecluse complete` knows the commands and options.

local -a lines offers
local line result=1
lines=("${(@f)$(command ecluse complete -- "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null)}")

if [[ $lines[1] == program* ]]; then
  local -i offset=${lines[1]#program }
  shift offset words
  (( CURRENT -= offset ))
  _normal
  return
fi

for line in "${(@)lines[2,-1]}"; do
  offers+=("${${${line//:/\\:}%$'\t'}/$'\t'/:}")
done
_describe 'ecluse' offers && result=0
compset -P 1 '--*='
case $lines[1] in
  files) _files && result=0 ;;
  folders) _path_files -/ && result=0 ;;
esac
return result
