// What can be told about a module's code without the driver.
#pragma once

#include <cudapy/raw_module.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace cudapy::runtime::cuda {

/// Whether it is a cubin or a fat binary. The driver is not told an image's length, so one that has been cut
/// short is refused here, with a `Compile` error.
bool is_binary_image(std::string_view image);

struct PtxEntry {
  std::string symbol;
  std::string name;  ///< As C++ source would give it, without its parameters.
  std::vector<RawParameter> parameters;
};

std::vector<PtxEntry> find_entries(std::string_view ptx);

}  // namespace cudapy::runtime::cuda
