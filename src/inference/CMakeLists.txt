ecluse_module(inference USES base LINKS ${CMAKE_DL_LIBS})
