// A launch, or a kernel node of a graph: the twin takes the kernel's place and gets the bounds of its arguments.
#pragma once

#include "checker/launch_log.h"

namespace cuwhy::checker {

struct Arguments {
  void** pointers = nullptr;
  void** extra = nullptr;
};

// Of a CUlaunchConfig or a kernel node's parameters.
template <class Launch>
Shape shape_of(const Launch& launch) {
  return {{launch.gridDimX, launch.gridDimY, launch.gridDimZ},
          {launch.blockDimX, launch.blockDimY, launch.blockDimZ},
          launch.sharedMemBytes};
}

// Hands the launch to the driver, with another function and other arguments.
using Send = std::function<CUresult(CUfunction, Arguments)>;

CUresult launch(CUfunction function, const Shape& shape, Arguments arguments, CUstream stream, const Send& send);

// `record` gets what was put into the graph.
CUresult put_in_graph(CUfunction function, const Shape& shape, Arguments arguments, const Send& send,
                      LaunchRef* record = nullptr);

// For a launch that the runtime answered without the driver.
void note_refused_launch(const std::optional<Shape>& shape, int status);

// For the calls that launch in ways we do not follow.
void note_unchecked_launch(CUfunction function, const std::string& reason);

}  // namespace cuwhy::checker
