#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "codegen/host/abi.h"

namespace cudapy::codegen::host {

/// Object code, linked into this process for the lifetime of this object.
class LoadedCode {
 public:
  /// Calls are bound to `hooks`, the maths library and the C library.
  LoadedCode(std::string_view object, std::span<const Symbol> hooks);
  LoadedCode(const LoadedCode&) = delete;
  LoadedCode& operator=(const LoadedCode&) = delete;
  ~LoadedCode();

  /// The function or constant of that name, which must be there.
  template <typename T>
  T* find(std::string_view name) const {
    return reinterpret_cast<T*>(address_of(name));
  }

 private:
  struct Session;

  void* address_of(std::string_view name) const;

  std::unique_ptr<Session> session_;
};

}  // namespace cudapy::codegen::host
