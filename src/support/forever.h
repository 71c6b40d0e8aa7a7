#pragma once

namespace cuwhy {

// The process's one T, made on first use and never destroyed. A program may call CUDA before our constructors have run
// and after our destructors would have, so guest code keeps its state here and not in globals.
template <class T>
T& forever() {
  static T* const instance = new T();
  return *instance;
}

}  // namespace cuwhy
