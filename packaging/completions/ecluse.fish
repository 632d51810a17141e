# Completion for fish. `ecluse complete` knows the commands and options.
function __ecluse_complete
    set -l words (commandline --current-process --tokenize --cut-at-cursor)
    set -l typed (commandline --current-token --cut-at-cursor)
    set -l lines (command ecluse complete -- $words[2..] "$typed" 2>/dev/null)
    # For a command that it does not know, fish offers paths.
    switch "$lines[1]"
        case 'program *'
            set -l first (math (string split ' ' $lines[1])[2] + 1)
            complete --do-complete (string join ' ' -- (string escape -- $words[$first..]) "$typed")
        case files
            complete --do-complete "__ecluse_path $typed"
        case folders
            complete --do-complete "__ecluse_path $typed" | string match -- '*/'
    end
    string join \n -- $lines[2..]
end

complete --command ecluse --no-files --arguments '(__ecluse_complete)'
