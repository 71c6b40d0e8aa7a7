// Phrases that several kinds of finding share.
#pragma once

#include "causes/places.h"

namespace cuwhy::causes {

// "`red`", "the member at byte 8 of `grid`", "parameter 2".
std::string parameter_phrase(Places& places, const facts::Launch& launch, const facts::Parameter& parameter,
                             report::Finding& finding);

// A variable's name as the user wrote it; empty for an allocation.
std::string variable_name(const facts::Array& array);

// "a 4,000-byte array, allocated at app.cu:12 and freed at app.cu:30". The places go into the finding's `related`.
std::string array_phrase(Places& places, const facts::Array& array, report::Finding& finding);

// Adds the launch's place and shape.
void add_launch(Places& places, const facts::Launch& launch, report::Finding& finding);

// Adds the binaries on the call's stack, by which a suppression may name the finding.
void add_binaries(const facts::Call& call, report::Finding& finding);

// " at app.cu:12", " in main()"; empty if nothing is known. The place is added under `role` unless that is empty.
std::string where(const report::Place& place, const std::string& role, report::Finding& finding);

// "(3,4)" in as many dimensions as `size` has.
std::string coordinates(const facts::Dim3& point, const facts::Dim3& size);

}  // namespace cuwhy::causes
