// Turns what device code reports, a site's number and raw values, into text.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cudapy/error.hpp>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "codegen/binary.h"
#include "ir/module.h"

namespace cudapy::runtime {

/// What must be kept of a module to explain its failures and its `print` calls.
class Reporter {
 public:
  explicit Reporter(const ir::Module& module);

  /// The error for a failed check: the message with its values, then the file, line, kernel and thread.
  Error failure(const codegen::FailureRecord& record) const;

  /// Empty for code that has no source, as is `quote`.
  SourcePosition position_of(ir::Location location) const;
  /// Ends a sentence with ", at file:line", and then the text of that line.
  std::string quote(ir::Location location) const;

  bool has_site(std::int64_t site) const;
  /// How many values the site's message takes.
  std::size_t value_count(std::int64_t site) const;
  /// The site's message, as it stands: a `print` site holds its own line ending.
  std::string message(std::int64_t site, std::span<const ir::Word> values) const;

 private:
  std::string kernel_name_;
  std::array<int, 3> axes_;
  std::vector<ir::Site> sites_;
  std::vector<std::shared_ptr<const SourceFile>> files_;
};

}  // namespace cudapy::runtime
