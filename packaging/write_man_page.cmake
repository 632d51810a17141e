# Writes ecluse.1 beside PROGRAM, from TEMPLATE and from what the program says of its commands.
execute_process(COMMAND ${PROGRAM} manual OUTPUT_VARIABLE COMMANDS OUTPUT_STRIP_TRAILING_WHITESPACE
                COMMAND_ERROR_IS_FATAL ANY)
string(TIMESTAMP DATE %Y-%m-%d UTC)
configure_file(${TEMPLATE} ${PROGRAM}.1 @ONLY)
