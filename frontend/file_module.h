// A Python file as the compiler's host program, worked out from its top-level statements without running it.
#pragma once

#include <cudapy/options.hpp>
#include <cudapy/value.hpp>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace cudapy::frontend {

/// A top-level function, with what its decorators say. A signature among them is in its `Definition`.
struct FileFunction {
  std::shared_ptr<const Function> function;
  KernelOptions options;
};

/// Names have the values that they would have once the whole file had run. One whose value cannot be known
/// without running it is `Opaque`. Every value that it hands out keeps the module alive.
class FileModule : public Namespace {
 public:
  /// Throws a `Compile` error for a syntax error.
  static std::shared_ptr<const FileModule> load(const std::shared_ptr<const SourceFile>& source);
  /// The same for a file, which may also import the files beside it. Throws a `Value` error if it is
  /// unreadable.
  static std::shared_ptr<const FileModule> read(const std::string& path);

  /// In order of definition.
  virtual std::vector<std::string> function_names() const = 0;
  /// Those that `cp.kernel`, `cuda.jit` or `cp.compile` made, or that have a `void` signature comment.
  virtual std::vector<std::string> kernel_names() const = 0;
  /// Throws a `Value` error that lists the file's functions if there is none of that name.
  virtual FileFunction function(std::string_view name) const = 0;
};

}  // namespace cudapy::frontend
