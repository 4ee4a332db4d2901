#pragma once

#include <gtest/gtest.h>

#include <cudapy/cudapy.hpp>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

namespace cudapy {

/// GoogleTest would otherwise put the object's bytes in each test's name.
inline std::ostream& operator<<(std::ostream& out, const Device& device) { return out << device.name(); }

class OnEachDevice : public testing::TestWithParam<Device> {
 protected:
  DeviceScope scope{GetParam()};
};

inline constexpr Tuning kTunings[] = {Tuning::Auto, Tuning::Never, Tuning::Always, Tuning::Plain,
                                      Tuning::Gpu};

/// While it lives, this thread's launches run on the CPU under the race checker.
class Sanitizing {
 public:
  Sanitizing() { set_sanitizing(true); }
  Sanitizing(const Sanitizing&) = delete;
  Sanitizing& operator=(const Sanitizing&) = delete;
  ~Sanitizing() { set_sanitizing(before_); }

 private:
  DeviceScope on_cpu_{Device::cpu()};
  bool before_ = sanitizing();
};

/// `text` after the usual imports, which take one line.
inline Module module_of(std::string_view text, std::string name = "test.py") {
  const std::string imports =
      "import cmath, math, numpy as np, cudapy as cp; from cudapy import cuda; "
      "from dataclasses import dataclass; from typing import NamedTuple\n";
  return Module::from_source(imports + std::string(text), std::move(name));
}

/// `f(0)`, `f(1)`, ... up to `count` elements.
template <typename T, typename F>
std::vector<T> tabulate(int count, F f) {
  std::vector<T> elements;
  for (int i = 0; i < count; ++i) {
    elements.push_back(static_cast<T>(f(i)));
  }
  return elements;
}

template <typename Action>
Error error_of(Action action) {
  try {
    action();
  } catch (const Error& error) {
    return error;
  }
  return {ErrorKind::Internal, "nothing was thrown"};
}

inline testing::AssertionResult mentions(std::string_view text, std::string_view part) {
  return testing::AssertionResult(text.find(part) != std::string_view::npos)
         << "looked for '" << part << "' in: " << text;
}

inline testing::AssertionResult mentions(const Error& error, std::string_view part) {
  return mentions(error.what(), part);
}

}  // namespace cudapy
