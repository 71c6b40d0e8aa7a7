cuwhy_library(doctor
  SOURCES child.cpp description.cpp doctor.cpp driver_faults.cpp library_faults.cpp probes.cpp properties.cpp setup.cpp
  USES cuwhy_inspect cuda_headers)
