cuwhy_unit_test(causes SOURCES source_test.cpp USES cuwhy_causes)
