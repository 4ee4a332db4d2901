#pragma once

#include <cstdint>
#include <cudapy/error.hpp>
#include <cudapy/export.hpp>
#include <cudapy/options.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace cudapy {

/// A fault that the race checker found. Its `kind()` is `ErrorKind::Sanitizer`.
class CUDAPY_API SanitizerError : public Error {
 public:
  enum class Fault : std::uint8_t { Race, UninitializedRead, DivergentBarrier, AbsentLane };

  /// One of the threads involved, and what it was doing.
  struct Party {
    SourcePosition position;
    Dim3 thread;  ///< Its index in the whole launch.
  };

  SanitizerError(Fault fault, const std::string& message, std::vector<Party> parties)
      : Error(ErrorKind::Sanitizer, message, parties.back().position),
        fault_(fault),
        parties_(std::move(parties)) {}

  Fault fault() const { return fault_; }
  std::string_view fault_name() const {
    constexpr std::string_view kNames[] = {"race", "uninitialized", "divergent barrier", "absent lane"};
    return kNames[static_cast<int>(fault_)];
  }
  /// One for an uninitialized read, else two.
  const std::vector<Party>& parties() const { return parties_; }

 private:
  Fault fault_;
  std::vector<Party> parties_;
};

}  // namespace cudapy
