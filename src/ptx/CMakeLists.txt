cuwhy_library(ptx
  SOURCES instructions.cpp ir.cpp lexer.cpp link.cpp old_forms.cpp parser.cpp printer.cpp read_constants.cpp
          read_declarations.cpp read_errors.cpp read_functions.cpp read_instructions.cpp read_module.cpp
          read_sections.cpp scopes.cpp special_registers.cpp spelling.cpp types.cpp
  USES cuwhy_support)

# Apart, for those that need the parser alone.
set(sources addresses barriers check context declarations flow functions gate instruction_check loading mnemonics names
            operands signature syntax together unset_registers validator values)
list(TRANSFORM sources REPLACE "(.+)" "validate/\\1.cpp")
cuwhy_library(ptx_validate SOURCES ${sources} USES cuwhy_ptx cuwhy_report cuwhy_target)
