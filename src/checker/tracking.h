// Sets a launch up to look for races and unset values.
#pragma once

#include "checker/arenas.h"
#include "checker/shadow_needs.h"
#include "gpu/watch.h"

namespace cuwhy::checker {

// It must last until the launch is sent.
struct TrackedLaunch {
  std::shared_ptr<CheckedKernel> kernel;
  gpu::WatchHeader header = {};
  ShadowNeeds needs;
  std::shared_ptr<const Arena> arena;
  std::vector<ShadowRef> shadows;
};

// Nothing if the launch needs no tracking, or cannot have it; the summary then says why.
std::optional<TrackedLaunch> track(const LaunchRecord& launch, Context& context, std::optional<CUstream> stream);
void note_untracked(const LaunchRecord& launch, std::string_view reason);

// For an allocation of the program's that would fail. Gives whether any memory came free.
bool give_up_shadows();

}  // namespace cuwhy::checker
