#pragma once

#include <cstddef>
#include <cudapy/source.hpp>
#include <string_view>

namespace cudapy::frontend {

/// Where a signature or an annotation starts, for errors.
struct TextOrigin {
  const SourceFile* file = nullptr;  ///< Null for a text that is in no file.
  int line = 1;
  int offset = 0;
};

/// Splits the text of a type or a signature into words, numbers and single marks.
class Scanner {
 public:
  Scanner(std::string_view text, TextOrigin origin);

  /// Empty at the end.
  std::string_view peek() const { return token_; }
  bool at_end() const { return token_.empty(); }
  bool at_name() const;
  std::string_view take();
  bool accept(std::string_view token);
  void expect(std::string_view token);
  /// Moves past a bracket and all that it holds.
  void skip_brackets();

  /// Throws a `Compile` error that points at the next token.
  [[noreturn]] void fail(std::string_view message) const;
  [[noreturn]] void fail_expected(std::string_view wanted) const;

 private:
  void scan_from(std::size_t position);
  std::size_t position() const { return static_cast<std::size_t>(token_.data() - text_.data()); }

  std::string_view text_;
  TextOrigin origin_;
  std::string_view token_;
};

}  // namespace cudapy::frontend
