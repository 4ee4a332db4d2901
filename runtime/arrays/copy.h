#pragma once

#include <cudapy/ndarray.hpp>

namespace cudapy::runtime {

/// `NdArray::assign`: reduces any copy to dense transfers between devices and strided copies within one.
void assign(const NdArray& target, const NdArray& source, const Stream& stream, Completion completion);

}  // namespace cudapy::runtime
