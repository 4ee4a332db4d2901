// From the bytes of a file to the UTF-8 text that the lexer reads.
#pragma once

#include <cudapy/source.hpp>
#include <memory>
#include <string>

namespace cudapy::syntax {

/// Reads a file as Python would, under its coding line. Throws a `Value` error if it cannot be read.
std::shared_ptr<const SourceFile> read_source(const std::string& path);

/// `source` without its byte order mark. Throws a `Compile` error unless it is UTF-8 with no null byte,
/// and within the size limit.
std::shared_ptr<const SourceFile> checked_source(const std::shared_ptr<const SourceFile>& source);

}  // namespace cudapy::syntax
