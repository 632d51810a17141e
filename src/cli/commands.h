#pragma once

#include "cli/parser.h"

// Each command is declared and run by the file of its name.
namespace ecluse::cli {

void declare_allow(Parser ecluse);
void declare_canary(Parser ecluse);
void declare_classify(Parser ecluse);
void declare_config(Parser ecluse);
void declare_console(Parser ecluse);
void declare_approve(Parser ecluse);
void declare_demo(Parser ecluse);
void declare_doctor(Parser ecluse);
void declare_git(Parser ecluse);
void declare_git_ssh(Parser ecluse);
void declare_keys(Parser ecluse);
void declare_hook(Parser ecluse);
void declare_log(Parser ecluse);
void declare_mask(Parser ecluse);
void declare_mcp(Parser ecluse);
void declare_models(Parser ecluse);
void declare_run(Parser ecluse);
void declare_scan(Parser ecluse);
void declare_serve(Parser ecluse);
void declare_triage(Parser ecluse);
void declare_trust(Parser ecluse);

}  // namespace ecluse::cli
