// A driver or a library that is set up wrongly may hang, crash or exit, so each is tried in a child with a time limit.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "target/statuses.h"

namespace cuwhy::doctor {

struct Fact {
  std::string key, value;
};

struct Outcome {
  enum class End { done, refused, not_loaded, wrong_result, timed_out, died };
  End end = End::died;
  std::string step;  // the last call
  target::Api api = target::Api::driver;
  int status = 0;      // that it refused with
  std::string output;  // the last line that the child printed, or the loader's complaint
  std::vector<Fact> facts;

  bool ok() const { return end == End::done; }
  std::string fact(std::string_view key) const;
  // "cuInit returns CUDA_ERROR_NO_DEVICE (100)"
  std::string to_text() const;
};

// What the child can do. Any failure ends it.
class Child {
 public:
  struct Library {
    Child& child;
    void* handle;
    target::Api api;

    // The arguments must have the types of the function's parameters.
    template <class... Arguments>
    int attempt(const char* name, Arguments... arguments) const {
      return reinterpret_cast<int (*)(Arguments...)>(child.begin_call(*this, name))(arguments...);
    }
    template <class... Arguments>
    void operator()(const char* name, Arguments... arguments) const {
      if (const int status = attempt(name, arguments...)) child.end(Outcome::End::refused, status);
    }
  };

  explicit Child(int pipe) : pipe_(pipe) {}
  Library open(const std::string& path, target::Api api);
  void say(std::string_view key, std::string_view value) const;
  [[noreturn]] void end(Outcome::End how, int status = 0) const;

 private:
  void* begin_call(const Library& library, const char* name) const;
  [[noreturn]] void end_with_loader_error() const;
  int pipe_;
};

Outcome run_in_child(double seconds, const std::function<void(Child&)>& work);

}  // namespace cuwhy::doctor
