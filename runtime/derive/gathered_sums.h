#pragma once

#include <cudapy/ndarray.hpp>

#include "ir/derive/gathering.h"

namespace cudapy::runtime {

/// The memory in which one launch gathers its sums; see `ir/derive/gathering.h`.
class GatheredSums {
 public:
  /// Makes those of its `words` point to it.
  GatheredSums(const ir::Module& module, const ir::Gatherings& gatherings, std::int64_t threads,
               std::vector<ir::Word>& words, const Stream& stream);

  void add_to_arrays(bool sanitize) const;

 private:
  struct Sum {
    ir::Type type;
    NdArray memory;
    std::vector<ir::Word> words;  ///< For `ir::add_gathered`.
  };

  const Stream& stream_;
  std::vector<Sum> sums_;
};

}  // namespace cudapy::runtime
