#pragma once

#include <cstdint>
#include <cudapy/export.hpp>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cudapy {

class Class;

enum class Scalar : std::uint8_t {
  Bool,
  Int8,
  Int16,
  Int32,
  Int64,
  UInt8,
  UInt16,
  UInt32,
  UInt64,
  Float16,
  BFloat16,
  Float32,
  Float64,
  Complex64,
  Complex128,
};

/// NumPy's name for it.
CUDAPY_API std::string_view name_of(Scalar scalar);
CUDAPY_API std::optional<Scalar> scalar_named(std::string_view name);
CUDAPY_API int size_of(Scalar scalar);

struct RecordLayout;

/// The type of an array's elements: a scalar, a record, or a row of a ragged array.
class CUDAPY_API DType {
 public:
  /// A row in memory. Its elements are `stride` elements apart.
  struct Row {
    void* data;
    std::int64_t extent;
    std::int64_t stride;
  };

  DType(Scalar scalar = Scalar::Float64) : scalar_(scalar) {}
  static DType record_of(RecordLayout layout);
  static DType row_of(DType element);

  bool is_scalar() const { return !record_ && !row_; }
  Scalar scalar() const { return scalar_; }
  /// Null unless it is a record.
  const RecordLayout* record() const { return record_.get(); }
  /// The type of a row's elements; null unless it is a row.
  const DType* row() const { return row_.get(); }

  std::int64_t size() const;
  /// What kernels assume of an element's address: 1 for a packed record.
  std::int64_t alignment() const;
  std::string name() const;
  bool operator==(const DType& other) const;

 private:
  Scalar scalar_;
  std::shared_ptr<const RecordLayout> record_;
  std::shared_ptr<const DType> row_;
};

struct RecordField {
  std::string name;
  DType dtype;
  std::int64_t offset = 0;
  std::vector<std::int64_t> shape;  ///< Of a field that is itself a C-ordered array.
  bool operator==(const RecordField&) const = default;
};

struct RecordLayout {
  /// What an element is in a kernel: a NumPy record, a plain tuple, or an instance of `of_class`.
  enum class Kind : std::uint8_t { Record, Tuple, Instance };
  Kind kind = Kind::Record;
  std::shared_ptr<const Class> of_class;
  std::vector<RecordField> fields;
  std::int64_t size = 0;
};

}  // namespace cudapy
