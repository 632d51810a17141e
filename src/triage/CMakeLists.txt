ecluse_module(triage USES base config)
