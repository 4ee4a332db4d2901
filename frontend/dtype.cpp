#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cudapy/dtype.hpp>
#include <cudapy/value.hpp>

namespace cudapy {
namespace {

struct ScalarInfo {
  std::string_view name;
  int size;
};

constexpr ScalarInfo kScalars[] = {
    {"bool", 1},     {"int8", 1},    {"int16", 2},   {"int32", 4},     {"int64", 8},
    {"uint8", 1},    {"uint16", 2},  {"uint32", 4},  {"uint64", 8},    {"float16", 2},
    {"bfloat16", 2}, {"float32", 4}, {"float64", 8}, {"complex64", 8}, {"complex128", 16},
};

std::int64_t record_alignment(const RecordLayout& layout) {
  std::int64_t widest = 1;
  for (const RecordField& field : layout.fields) {
    const std::int64_t alignment = field.dtype.alignment();
    if (field.offset % alignment != 0) {
      return 1;
    }
    widest = std::max(widest, alignment);
  }
  return layout.size % widest == 0 ? widest : 1;
}

}  // namespace

std::string_view name_of(Scalar scalar) { return kScalars[static_cast<int>(scalar)].name; }
int size_of(Scalar scalar) { return kScalars[static_cast<int>(scalar)].size; }

std::optional<Scalar> scalar_named(std::string_view name) {
  const auto* found = std::ranges::find(kScalars, name, &ScalarInfo::name);
  return found == std::end(kScalars) ? std::nullopt : std::optional(static_cast<Scalar>(found - kScalars));
}

DType DType::record_of(RecordLayout layout) {
  DType dtype;
  dtype.record_ = std::make_shared<const RecordLayout>(std::move(layout));
  return dtype;
}

DType DType::row_of(DType element) {
  DType dtype;
  dtype.row_ = std::make_shared<const DType>(std::move(element));
  return dtype;
}

std::int64_t DType::size() const {
  if (record_) {
    return record_->size;
  }
  return row_ ? static_cast<std::int64_t>(sizeof(Row)) : size_of(scalar_);
}

std::int64_t DType::alignment() const {
  if (record_) {
    return record_alignment(*record_);
  }
  if (row_) {
    return alignof(Row);
  }
  return scalar_ >= Scalar::Complex64 ? size_of(scalar_) / 2 : size_of(scalar_);
}

std::string DType::name() const {
  if (row_) {
    return row_->name() + "[:]";
  }
  if (!record_) {
    return std::string(name_of(scalar_));
  }
  if (record_->of_class) {
    return record_->of_class->name();
  }
  const bool is_tuple = record_->kind == RecordLayout::Kind::Tuple;
  std::vector<std::string> fields;
  for (const RecordField& field : record_->fields) {
    fields.push_back(is_tuple ? field.dtype.name() : field.name + ": " + field.dtype.name());
  }
  return fmt::format("{}({})", is_tuple ? "tuple" : "record", fmt::join(fields, ", "));
}

bool DType::operator==(const DType& other) const {
  if (record_ && other.record_) {
    return record_ == other.record_ ||
           (record_->kind == other.record_->kind && record_->of_class == other.record_->of_class &&
            record_->size == other.record_->size && record_->fields == other.record_->fields);
  }
  if (row_ && other.row_) {
    return *row_ == *other.row_;
  }
  return is_scalar() && other.is_scalar() && scalar_ == other.scalar_;
}

}  // namespace cudapy
