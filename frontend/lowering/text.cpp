#include "frontend/lowering/text.h"

#include <algorithm>

#include "frontend/arrays/choices.h"
#include "frontend/builtins/table.h"
#include "frontend/lowering/aggregates.h"
#include "frontend/lowering/attributes.h"
#include "frontend/lowering/expressions.h"
#include "frontend/lowering/iteration.h"
#include "frontend/lowering/lists.h"
#include "frontend/lowering/subscripts.h"

namespace cudapy::lowering {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr std::size_t kMaxWidthDigits = 4;

/// Reads `[[fill]align][sign][z][#][0][width][grouping][.precision][type]`.
class Specification {
 public:
  explicit Specification(std::string_view text) : rest_(text) {
    const auto is_continuation = [](char byte) {
      return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U;
    };
    std::size_t fill = 1;
    while (fill < text.size() && is_continuation(text[fill])) {
      ++fill;
    }
    if (fill < text.size() && std::string_view("<>=^").find(text[fill]) != std::string_view::npos) {
      rest_.remove_prefix(fill);
    }
    for (const std::string_view choices : {"<>=^", "+- ", "z", "#"}) {
      take(choices);
    }
    take_digits();
    take(",_");
    has_precision_ = take(".");
    is_valid_ = (!has_precision_ || take_digits()) && rest_.size() <= 1;
  }

  bool suits(NumberType type) const {
    if (!is_valid_) {
      return false;
    }
    if (rest_.find_first_of(type.is_complex() ? "eEfFgG" : "eEfFgG%") == 0) {
      return true;
    }
    if (type.is_integral()) {
      return !has_precision_ && (rest_.empty() || rest_.find_first_of("bcdnoxX") == 0);
    }
    return rest_.empty() || rest_ == "n";
  }

 private:
  bool take(std::string_view choices) {
    const bool found = rest_.find_first_of(choices) == 0;
    rest_.remove_prefix(found ? 1 : 0);
    return found;
  }

  bool take_digits() {
    std::size_t count = 0;
    while (count < kMaxWidthDigits && take(kDigits)) {
      ++count;
    }
    return count > 0;
  }

  std::string_view rest_;
  bool has_precision_ = false;
  bool is_valid_ = false;
};

void append_number(Context& context, Text& text, const Object& number, std::string_view specification) {
  if (!Specification(specification).suits(number.type)) {
    context.fail("'{}' is not a format for {}; use one such as '{}'", specification, type_name(number),
                 number.is_integral() ? "5d" : "8.3f");
  }
  using Piece = ir::MessagePiece::Kind;
  text.message.push_back({number.type.is_complex() ? Piece::Complex : Piece::Scalar,
                          std::string(specification), number.type.part()});
  text.values.insert(text.values.end(), number.atoms.begin(), number.atoms.end());
}

/// What the first of these methods gives that the object's class has.
std::optional<Object> own_text(Context& context, const Object& object,
                               std::initializer_list<std::string_view> methods) {
  for (const std::string_view method : methods) {
    if (std::optional<Object> text = call_method(context, object, method, {})) {
      return text;
    }
  }
  return std::nullopt;
}

void append_quoted(Context& context, Text& text, const Object& object) {
  if (const std::optional<Object> own = own_text(context, object, {"__repr__"})) {
    text.append(context, *own);
    return;
  }
  const std::string_view quote = object.host<std::string>() != nullptr ? "'" : "";
  text.append(quote);
  text.append(context, object);
  text.append(quote);
}

void append_aggregate(Context& context, Text& text, const Object& object, const Schema& schema) {
  const Objects fields = values_of(context, object);
  const std::vector<std::string> names = field_names(context, {schema.of_class});
  text.append(schema.of_class ? schema.of_class->name() + "(" : "(");
  for (std::size_t i = 0; i < fields.size(); ++i) {
    text.append(i > 0 ? ", " : "");
    text.append(names.empty() ? "" : names[i] + "=");
    append_quoted(context, text, fields[i]);
  }
  text.append(fields.size() == 1 && names.empty() ? ",)" : ")");
}

void append_list(Context& context, Text& text, const Objects& items) {
  text.append("[");
  for (const Object& item : items) {
    text.append(&item != items.data() ? ", " : "");
    append_quoted(context, text, item);
  }
  text.append("]");
}

/// In NumPy's brackets, each number as it would be written alone.
void append_array(Context& context, Text& text, const Object& array, std::size_t depth = 0) {
  if (!array.is(Kind::Array)) {
    text.append(context, array);
    return;
  }
  const Atoms shape = array.view().shape;
  arrays::seek_constants(context, shape);
  if (!std::ranges::all_of(shape, &Atom::is_constant)) {
    context.fail(
        "an array of unknown length cannot be written as text in a kernel; print its elements in a loop");
  }
  const Objects items = items_of(context, array);
  const std::string gap =
      std::string(shape.size() - 1, '\n') + std::string(shape.size() > 1 ? depth + 1 : 1, ' ');
  text.append("[");
  for (std::size_t i = 0; i < items.size(); ++i) {
    text.append(i > 0 ? gap : "");
    append_array(context, text, items[i], depth + 1);
  }
  text.append("]");
}

/// A string or a plain integer, whose text is known now.
std::optional<std::string> known_text(const Object& object) {
  if (const auto* text = object.host<std::string>()) {
    return *text;
  }
  const bool is_integer = (object.is_integral() && !object.type.is_bool()) || object.type.exact != nullptr;
  return is_integer && object.is_constant() ? std::optional(object.number().text()) : std::nullopt;
}

}  // namespace

void Text::append(std::string_view words) {
  if (message.empty() || message.back().kind != ir::MessagePiece::Kind::Text) {
    message.emplace_back();
  }
  message.back().text += words;
}

void Text::append(Context& context, const Object& object, std::string_view specification) {
  if (has_no_axes(object)) {
    append(context, as_element(context, object), specification);
  } else if (object.type.exact != nullptr && specification.empty()) {
    append(object.number().text());
  } else if (object.is(Kind::Number)) {
    append_number(context, *this, object, specification);
  } else if (!specification.empty()) {
    context.fail("only numbers take a format in a kernel, not {}; drop the ':{}'", type_name(object),
                 specification);
  } else if (const auto* words = object.host<std::string>()) {
    append(*words);
  } else if (object.is(Kind::Array)) {
    append_array(context, *this, object);
  } else if (object.is(Kind::Text)) {
    for (std::size_t i = 0; i < object.items.size(); i += 2) {
      append(context, object.items[i], *object.items[i + 1].host<std::string>());
    }
  } else if (const std::optional<Object> own = own_text(context, object, {"__str__", "__repr__"})) {
    append(context, *own);
  } else if (is_frozen_list(object) || (is_list(object) && !is_stored_list(object))) {
    append_list(context, *this, items_of(context, object));
  } else if (const std::optional<Schema> schema = find_schema(object); schema && !is_list(object)) {
    append_aggregate(context, *this, object, *schema);
  } else if (const auto* dtype = object.host<DType>(); dtype != nullptr || object.is_none()) {
    append(dtype != nullptr ? dtype->name() : "None");
  } else if (const auto* name = object.host<value::Builtin>(); name && find_builtin(name->path + ".z")) {
    const auto along = [&](std::string_view axis) { return get_attribute(context, object, axis); };
    append(context, Object::tuple({along("x"), along("y"), along("z")}));
  } else {
    context.fail("{} cannot be written as text in a kernel; print numbers, such as one element of an array",
                 type_name(object));
  }
}

Object evaluate_f_string(Context& context, const ast::JoinedStr& node) {
  Objects parts;
  std::optional<std::string> whole = "";
  for (const ast::Expr* part : node.values) {
    const auto* field = part->as<ast::FormattedValue>();
    Object value = evaluate(context, field != nullptr ? *field->value : *part);
    const bool has_format = field != nullptr && field->format_spec != nullptr;
    Object format = has_format ? evaluate(context, *field->format_spec) : Object::string("");
    if (format.host<std::string>() == nullptr) {
      context.fail("a format must be known at compile time; write the width and the precision as literals");
    }
    if (field != nullptr && field->conversion != 0 && field->conversion != 's' &&
        value.host<std::string>() != nullptr) {
      value = Object::string(fmt::format("'{}'", *value.host<std::string>()));
    }
    const std::optional<std::string> known = has_format ? std::nullopt : known_text(value);
    whole = whole && known ? std::optional(*whole + *known) : std::nullopt;
    parts.push_back(find_schema(value) ? Object::aggregate(*find_schema(value), values_of(context, value))
                                       : value);
    parts.push_back(std::move(format));
  }
  return whole ? Object::string(std::move(*whole)) : Object(Kind::Text, std::move(parts));
}

}  // namespace cudapy::lowering
