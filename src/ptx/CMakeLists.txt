cuwhy_library(ptx
  SOURCES instructions.cpp ir.cpp lexer.cpp link.cpp parser.cpp printer.cpp read_constants.cpp read_declarations.cpp
          read_errors.cpp read_functions.cpp read_instructions.cpp read_module.cpp scopes.cpp special_registers.cpp
          spelling.cpp types.cpp
  USES cuwhy_support)
