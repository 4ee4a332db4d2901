#pragma once

#include <cstdint>
#include <span>
#include <utility>

#include "ir/type.h"

namespace cudapy::runtime {

/// Answers the `request` instructions of the host code that its thread launches while it exists.
class Server {
 public:
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  virtual ~Server() { current_ = outer_; }

  static Server* current() { return current_; }

  /// Whatever it throws ends the host code, and is the failure of its launch.
  virtual ir::Word serve(std::int64_t service, std::span<const ir::Word> words) = 0;

 protected:
  Server() : outer_(std::exchange(current_, this)) {}

 private:
  static inline thread_local Server* current_ = nullptr;

  Server* outer_;
};

}  // namespace cudapy::runtime
