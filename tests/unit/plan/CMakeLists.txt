cuwhy_unit_test(plan SOURCES plan_test.cpp USES cuwhy_plan)
