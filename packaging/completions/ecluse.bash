# shellcheck shell=bash
# Completion for bash, with bash-completion. `ecluse complete` knows the commands and options.
_ecluse() {
  # shellcheck disable=SC2034  # _init_completion sets them all.
  local cur prev words cword lines
  _init_completion -n =: || return
  mapfile -t lines < <(command ecluse complete -- "${words[@]:1:cword-1}" "$cur" 2>/dev/null)

  if [[ ${lines[0]-} == program* ]]; then
    # Unlike `words`, COMP_WORDS is cut at each = and : as well.
    local IFS='' offset=0 before
    before="${words[*]:0:${lines[0]#program }}"
    while [[ $before ]] && ((offset < COMP_CWORD)); do before=${before#"${COMP_WORDS[offset++]}"}; done
    IFS=$' \t\n'
    _command_offset "$offset"
    return
  fi

  # bash replaces only what follows the = of --format=json.
  local lead='' line
  [[ $cur == --*=* ]] && lead=${cur%%=*}=
  cur=${cur#"$lead"}
  case ${lines[0]-} in
    files) _filedir ;;
    folders) _filedir -d ;;
  esac
  for line in "${lines[@]:1}"; do
    line=${line%%$'\t'*}
    COMPREPLY+=("${line#"$lead"}")
  done
}
complete -F _ecluse ecluse
