#include "codegen/binary.h"

#include <fmt/format.h>

namespace cudapy::codegen {

std::string entry_symbol(std::string_view kernel_name) {
  constexpr std::size_t kLongestName = 200;
  // The prefix keeps the name clear of PTX's keywords, libdevice and the C library.
  std::string symbol = "cudapy_";
  for (const char byte : kernel_name.substr(0, kLongestName)) {
    const bool plain = (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') ||
                       (byte >= '0' && byte <= '9') || byte == '_';
    symbol += plain ? std::string(1, byte) : fmt::format("_{:02x}", static_cast<unsigned char>(byte));
  }
  return symbol;
}

}  // namespace cudapy::codegen
