// One grammar covers the three spellings, so that any type can be written in any of them.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "frontend/signature.h"
#include "frontend/signature/scanner.h"

namespace cudapy::frontend {

/// The free names that an annotation may use, such as a class or an alias of a dtype.
struct NameScope {
  const Namespace* names = nullptr;
  Guards* guards = nullptr;
};

class TypeParser {
 public:
  TypeParser(std::string_view text, TextOrigin origin, NameScope scope = {})
      : scanner_(text, origin), scope_(scope) {}

  Signature signature();
  /// `Open` for an annotation that is no type of ours.
  DeclaredType annotation();

 private:
  std::vector<Signature::Parameter> parameters();
  Signature::Parameter parameter();

  DeclaredType type();
  DeclaredType base_type();
  DeclaredType quoted_type();
  DeclaredType c_type();
  DeclaredType named_type();
  std::optional<DeclaredType> generic_type(std::string_view name);
  std::optional<DeclaredType> spelt_type(std::string_view name) const;
  std::optional<Value> resolve(const std::vector<std::string_view>& path) const;
  DeclaredType tuple_until(std::string_view closer);
  DeclaredType uniform_tuple();
  DeclaredType numba_array();
  DeclaredType axes(const DeclaredType& element);
  DeclaredType array_of(const DeclaredType& element, int rank) const;
  DeclaredType pointer_to(const DeclaredType& element);
  int count();
  void skip_qualifiers();

  Scanner scanner_;
  NameScope scope_;
  bool in_annotation_ = false;  ///< `int` and `float` are Python's, and unknown names are no error.
  bool c_style_ = false;
  int depth_ = 0;
};

}  // namespace cudapy::frontend
