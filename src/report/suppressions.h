// Findings that the user has chosen not to see. docs/reports.md describes the file.
#pragma once

#include "report/report.h"
#include "support/result.h"

namespace cuwhy::report {

// Patterns that must all match; an empty one matches anything.
struct Suppression {
  std::string kind, kernel, file, line, library;
  std::string origin;  // "file:line"
};

Result<std::vector<Suppression>> read_suppressions(const std::string& path);

// Takes the matching findings out of the report, and notes how many they were and which suppressions are unused.
void suppress(const std::vector<Suppression>& suppressions, Report& report);

// Lines that suppress the report's findings, with the version before them if they start a file.
std::string suppressions_for(const Report& report, bool starts_file);

}  // namespace cuwhy::report
