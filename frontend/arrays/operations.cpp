#include "frontend/arrays/operations.h"

#include <algorithm>

#include "frontend/arrays/assignment.h"
#include "frontend/arrays/choices.h"
#include "frontend/arrays/formulas.h"
#include "frontend/arrays/functions.h"
#include "frontend/arrays/registers.h"
#include "frontend/lowering/arithmetic.h"
#include "frontend/lowering/dialect.h"
#include "frontend/lowering/iteration.h"
#include "frontend/lowering/lists.h"
#include "frontend/lowering/memory.h"
#include "frontend/lowering/subscripts.h"
#include "frontend/prelude/prelude.h"
#include "frontend/tiles/elementwise.h"
#include "frontend/tiles/indexing.h"
#include "frontend/tiles/operations.h"

namespace cudapy::lowering::arrays {
namespace {

bool is_view(const Object& object) { return object.is(Kind::Array); }

bool is_sequence(const Object& object) {
  return object.is_tuple() || is_list(object) || object.is(Kind::Generator) || object.is(Kind::Range);
}

/// An array of numbers that does not stand for a list.
bool is_numeric(const Object& object) {
  return is_view(object) && object.layout().dtype.is_scalar() &&
         (object.layout().list.lists == 0 ||
          std::ssize(object.view().shape) <= object.layout().list.array_axes);
}

bool is_ours(const Context& context, const Objects& operands) {
  if (context.dialect == nullptr) {
    return true;
  }
  const auto is_deferred = [](const Object& part) { return part.is(Kind::Deferred); };
  return !context.dialect->on_host && !state_of(context).choices.left_to_dialect &&
         !is_library(*context.environment().source->syntax.tree->source) &&
         std::ranges::none_of(operands, [&](const Object& operand) { return holds(operand, is_deferred); });
}

/// Whether an operator on these is a ufunc. A class may have its own meaning for an array.
bool takes_operator(Context& context, const Object& left, const Object& right) {
  const auto is_operand = [](const Object& side) {
    return side.is(Kind::Number) || side.is_tuple() || is_list(side) ||
           (is_view(side) && side.layout().dtype.is_scalar());
  };
  return (is_numeric(left) || is_numeric(right)) && is_operand(left) && is_operand(right) &&
         is_ours(context, {left, right});
}

Object call_function(Context& context, std::string_view path, const CallArguments& arguments) {
  state_of(context).is_used = true;
  return call_row(context, *find_function(path), path, arguments);
}

/// Whether NumPy's function gives an array also where the result has no axes.
bool makes_array(std::string_view path) {
  constexpr std::string_view kMakers[] = {"array", "asarray", "asanyarray", "copy", "astype",
                                          "empty", "zeros",   "ones",       "full"};
  const std::string_view name = path.substr(path.find('.') + 1);
  return name.ends_with("_like") || std::ranges::count(kMakers, name) > 0;
}

Elementwise resolve(Context& context, std::string_view ufunc, CallArguments arguments) {
  state_of(context).is_used = true;
  for (Object& operand : arguments.positional) {
    if (is_sequence(operand)) {
      const bool has_known_length =
          !is_lazy_list(operand) && !operand.is(Kind::Range) && !is_stored_list(operand);
      operand =
          has_known_length ? stacked(context, operand) : call_builtin(context, "numpy.asarray", {{operand}});
    }
  }
  return resolve_ufunc(context, ufunc, std::move(arguments));
}

Term term_of(Context& context, const Number& element, Spelling spelling) {
  Term term{element, {}, spelling.is_product, spelling.is_negated};
  Code& code = context.code();
  const bool may_be_product = spelling.is_fusable && element.type.is_float() && !element.is_constant();
  if (const ir::Inst* product =
          may_be_product ? code.function().defined_by(element.real.id(), ir::Op::Mul) : nullptr) {
    term.value.real = code.atom_of(product->operands[0]);
    term.factor = Number{element.type, code.atom_of(product->operands[1])};
  }
  return term;
}

Object call_ufunc(Context& context, std::string_view ufunc, CallArguments arguments) {
  Object out = take_output(context, ufunc, arguments);
  std::optional<Object> mask;
  if (const auto given =
          std::ranges::find(arguments.keywords, "where", &std::pair<std::string, Object>::first);
      given != arguments.keywords.end() && !out.is_none()) {
    mask = std::move(given->second);
    arguments.keywords.erase(given);
  }
  Object result = map_elements(context, resolve(context, ufunc, std::move(arguments)));
  if (out.is_none()) {
    return result;
  }
  if (!is_view(out)) {
    context.fail("'out' must be an array, not {}", type_name(out));
  }
  if (mask) {
    require_same_kind(context, result.is(Kind::Array) ? result.layout().dtype.scalar() : result.type.scalar,
                      out.layout().dtype);
    result = call_function(context, "cudapy._small.where_computed", {{*mask, result, out}});
  }
  assign_result(context, out.view(), result);
  return out;
}

/// One atomic operation for each element.
Object call_atomic(Context& context, std::string_view path, const Objects& given) {
  state_of(context).is_used = true;
  const View target = select_view(context, given[0].view(), given[1]);
  if (target.rank() == 0) {
    context.fail("{}() is given an array for one element; use fewer indices", familiar_name(path));
  }
  prefer_constants(context, given[2].view().shape);
  Objects old;
  const Atoms shape = write_each(context, target, given[2], [&](const View& element, const Objects& values) {
    old.push_back(
        call_row(context, *find_builtin(path), path, {{element, Object::tuple({}), values.front()}}));
  });
  if (!small_size(shape)) {
    return Object::conflict({context.location, lack_of_memory("holds the old values")});
  }
  return array_of(context, target.layout.dtype.scalar(), shape, std::move(old));
}

/// Whether it is known not to lie in C order, or is a window, which all but never does.
bool is_scattered(Context& context, const View& view) {
  if (std::ranges::count_if(view.shape, [](Atom extent) { return !extent.is(1); }) < 2) {
    return false;
  }
  const Atoms dense = contiguous_strides(context, view.shape);
  bool scattered = is_formula(view);
  for (std::size_t axis = 0; axis < view.rank(); ++axis) {
    const Atom extent = view.shape[axis];
    const bool is_sliced =
        !extent.is_constant() && context.code().function().defined_by(extent.id(), ir::Op::Max) != nullptr;
    const bool is_known = dense[axis].is_constant() && view.strides[axis].is_constant() && !extent.is(1);
    scattered = scattered || (axis > 0 && is_sliced) || (is_known && dense[axis] != view.strides[axis]);
  }
  return scattered;
}

/// The kernel language's own members of arrays. A dialect may have others, but not for these.
Answer call_member(Context& context, std::string_view path, CallArguments arguments) {
  Object& self = arguments.positional.front();
  if ((path == "_array.ravel" || path == "_array.reshape") && is_numeric(self) &&
      is_scattered(context, self.view())) {
    // It is a copy, in which a store would be lost if NumPy happens to make a view.
    View copy = call_function(context, "_array.flatten", {{self}}).view();
    copy.layout.writable = false;
    self = copy;
  } else if (self.items.empty() && !context.in_prelude()) {
    return std::nullopt;
  }
  return call_row(context, *find_builtin(path), path, arguments);
}

Object part_of_complex(Context& context, const Object& array, std::string_view name) {
  View view = array.view();
  const NumberType type{view.layout.dtype.scalar()};
  if (!type.is_complex() && name == "real") {
    return array;
  }
  if (!type.is_complex() || is_formula(view) || has_home(context, view)) {
    view = call_ufunc(context, name, {{array}}).view();
    view.layout.writable = false;
    return view;
  }
  Code& code = context.code();
  view.layout.dtype = type.real().scalar;
  view.layout.scale = view.layout.alignment = view.layout.dtype.size();
  view.offset = code.add(code.add(view.offset, view.offset), Atom::integer(name == "imag" ? 1 : 0));
  for (Atom& stride : view.strides) {
    stride = code.add(stride, stride);
  }
  return view;
}

std::size_t arrays_within(const Object& object) {
  std::size_t count = 0;
  visit_parts(object, [&](const Object& part) { count += is_view(part) ? 1 : 0; });
  return count;
}

bool holds_arrays(const Object& index) {
  return std::ranges::any_of(as_items(index), [](const Object& part) {
    return (is_view(part) && !has_no_axes(part)) || is_list(part);
  });
}

Object index_parts(Context& context, const Object& index) {
  Objects parts = as_items(index);
  for (Object& part : parts) {
    part = is_list(part) ? stacked(context, part) : part;
  }
  return Object::tuple(std::move(parts));
}

bool takes_selection(const Context& context, const Object& object, const Object& index) {
  return is_view(object) && holds_arrays(index) && is_numeric(object) && is_ours(context, {index});
}

}  // namespace

Elementwise resolve_operator(Context& context, ast::Operator op, Objects operands,
                             const Spellings& spellings) {
  Elementwise function = resolve(context, ufunc_for(op), {std::move(operands)});
  if (context.dialect == nullptr && (spellings[0].is_fusable || spellings[1].is_fusable)) {
    function.compute = [&context, op, spellings,
                        plain = function.compute](const Objects& elements) -> Object {
      const Term left = term_of(context, elements[0].number(), spellings[0]);
      const Term right = term_of(context, elements[1].number(), spellings[1]);
      const bool fuses = (left.factor || right.factor) && elements[0].type == elements[1].type;
      return fuses ? Object(sum_terms(context, op, left, right)) : plain(elements);
    };
  }
  return function;
}

Answer try_unary(Context& context, ast::UnaryOperator op, const Object& operand) {
  if (op != ast::UnaryOperator::Not && tiles::is_tile(operand)) {
    return tiles::apply_ufunc(context, ufunc_for(op), {{operand}});
  }
  if (op == ast::UnaryOperator::Not || !takes_operator(context, operand, operand)) {
    return std::nullopt;
  }
  return call_ufunc(context, ufunc_for(op), {{operand}});
}

Answer try_binary(Context& context, ast::Operator op, const Object& left, const Object& right,
                  const Spellings& spellings) {
  if (!takes_operator(context, left, right)) {
    return tiles::try_binary(context, op, left, right, spellings);
  }
  return op == ast::Operator::MatMult
             ? call_function(context, "numpy.matmul", {{left, right}})
             : map_elements(context, resolve_operator(context, op, {left, right}, spellings));
}

Answer try_update(Context& context, ast::Operator op, const Object& left, const Object& right,
                  const Spellings& spellings) {
  if (!is_numeric(left) || !takes_operator(context, left, right)) {
    return tiles::try_update(context, op, left, right, spellings);
  }
  if (op == ast::Operator::MatMult) {
    assign_result(context, left.view(), *try_binary(context, op, left, right));
  } else {
    update_elements(context, resolve_operator(context, op, {left, right}, spellings));
  }
  return left;
}

Answer try_compare(Context& context, ast::CompareOperator op, const Object& left, const Object& right) {
  if (op > ast::CompareOperator::GtE || !takes_operator(context, left, right)) {
    return tiles::try_compare(context, op, left, right);
  }
  return call_ufunc(context, ufunc_for(op), {{left, right}});
}

Answer try_get_item(Context& context, const Object& object, const Object& index) {
  if (tiles::is_tile(object)) {
    return tiles::select_part(context, object, index);
  }
  if (const auto* name = object.host<value::Builtin>();
      name != nullptr && name->path == "numpy.r_" && is_ours(context, {index})) {
    return call_builtin(context, "numpy.r_", {{index}});
  }
  if (!takes_selection(context, object, index)) {
    return std::nullopt;
  }
  return call_function(context, "cudapy._small.select", {{object, index_parts(context, index)}});
}

bool try_set_item(Context& context, const Object& object, const Object& index, const Object& value) {
  if (tiles::try_set_item(context, object, index, value)) {
    return true;
  }
  if (!takes_selection(context, object, index) || !is_ours(context, {value})) {
    return false;
  }
  const bool is_mask = is_view(index) && index.layout().dtype == Scalar::Bool;
  if (!is_mask || !value.is(Kind::Number) || index.view().rank() != object.view().rank()) {
    call_function(context, "cudapy._small.assign_selected", {{object, index_parts(context, index), value}});
    return true;
  }
  call_function(context, "cudapy._small.require_mask", {{object, index}});
  write_each(context, object.view(), index, [&](const View& element, const Objects& chosen) {
    call_function(context, "cudapy._small.store_if", {{chosen.front(), element, value}});
  });
  return true;
}

bool try_assign(Context& context, const View& target, const Object& value) {
  const bool is_copy = is_numeric(value) && is_ours(context, {}) && target.layout.dtype.is_scalar() &&
                       value.view().rank() <= target.rank();
  const bool shares_pointer = is_view(value) && value.view().pointer == target.pointer;
  // The plain loop copes with an overlap only if one side is a shifted copy of the other.
  const bool is_skewed = is_copy && shares_pointer && value.view().strides != target.strides;
  if (shares_pointer && (state_of(context).is_used || is_skewed)) {
    prefer_constants(context, target.shape);
  }
  const bool is_small_copy = is_copy && (small_size(target.shape) || small_size(value.view().shape));
  const bool has_storage = target.layout.storage || (is_view(value) && !value.items.empty());
  if (!is_small_copy && !is_skewed && (!has_storage || value.is_tuple())) {
    return false;
  }
  assign_elements(context, target, value);
  return true;
}

bool has_updated(const Context& context, const Object& object, const Object& index, const Object& old,
                 const Object& result) {
  const auto is_basic = [](const Object& part) {
    return part.is(Kind::Number) || part.is(Kind::Slice) || part.is(Kind::Host);
  };
  return is_view(object) && is_numeric(old) && old == result && !is_frozen_list(index) &&
         std::ranges::all_of(as_items(index), is_basic) && is_ours(context, {index});
}

Answer try_attribute(Context& context, const Object& object, std::string_view name) {
  if (tiles::is_tile(object)) {
    return tiles::attribute_of(context, object, name);
  }
  if (!is_view(object) || !object.layout().dtype.is_scalar() || !is_ours(context, {})) {
    return std::nullopt;
  }
  if (!object.items.empty() && (name == "real" || name == "imag")) {
    return part_of_complex(context, object, name);
  }
  const std::string path = fmt::format("_array.{}", name);
  if (is_numeric(object) && (find_function(path) != nullptr || !ufunc_named(path).empty())) {
    return Object(Kind::Method, {Object::builtin(path), object});
  }
  return std::nullopt;
}

Answer try_name(Context& context, const std::string& path) {
  if (!is_ours(context, {})) {
    return std::nullopt;
  }
  const std::string owner = path.substr(0, path.rfind('.'));
  if (const std::string method = "numpy.ufunc" + path.substr(owner.size());
      !ufunc_named(owner).empty() && find_function(method) != nullptr) {
    return Object(Kind::Method, {Object::builtin(method), Object::builtin(owner)});
  }
  const Builtin* row = find_function(path);
  if (row == nullptr) {
    return std::nullopt;
  }
  return row->kind == BuiltinKind::Value ? call_row(context, *row, path, {}) : Object::builtin(path);
}

Answer try_call(Context& context, std::string_view path, const CallArguments& arguments) {
  if (Answer result = tiles::try_call(context, path, arguments)) {
    return result;
  }
  const Objects& given = arguments.positional;
  if (!is_ours(context, given)) {
    return std::nullopt;
  }
  if (const Builtin* row = find_function(path); row != nullptr && row->kind == BuiltinKind::Function) {
    Object result = call_function(context, path, arguments);
    // The prelude takes a number for an array with no axes. Its users may store to one, and alias it.
    const bool is_array = result.is(Kind::Number) && !context.in_prelude() && makes_array(path);
    return is_array ? array_of(context, result.type.scalar, {}, {result}) : result;
  }
  const auto is_array_keyword = [](const auto& keyword) { return is_view(keyword.second); };
  const bool takes_sequence = path.starts_with("numpy.") && path != "numpy.where" &&
                              !ufunc_named(path).empty() && std::ranges::any_of(given, is_sequence);
  if (!takes_sequence && std::ranges::none_of(given, is_view) &&
      std::ranges::none_of(arguments.keywords, is_array_keyword)) {
    return std::nullopt;
  }
  if (path == "numpy.where" && given.size() == 1 && arguments.keywords.empty()) {
    return call_function(context, "numpy.nonzero", arguments);
  }
  if (path.starts_with("_array.conj") && given.size() == 1 &&
      !NumberType{given[0].layout().dtype.scalar()}.is_complex()) {
    return given.front();
  }
  if (const std::string_view ufunc = ufunc_named(path);
      !ufunc.empty() && (ufunc != "where" || given.size() == 3)) {
    const bool is_part = given.size() == 1 && (ufunc == "real" || ufunc == "imag");
    return is_part ? call_function(context, "cudapy._small.part",
                                   {{given.front(), Object::string(std::string(ufunc))}})
                   : call_ufunc(context, ufunc, arguments);
  }
  if (path.starts_with("cudapy.cuda.atomic.") && given.size() == 3 && is_view(given[0]) &&
      is_view(given[2]) && !path.ends_with("swap")) {
    return call_atomic(context, path, given);
  }
  if (path == "cudapy._broadcast") {
    state_of(context).is_used = true;
    const auto compute = [&context, function = given.front()](const Objects& elements) {
      return call(context, function, {elements});
    };
    return map_elements(context, {compute, {given.begin() + 1, given.end()}});
  }
  return path.starts_with("_array.") && find_builtin(path) != nullptr ? call_member(context, path, arguments)
                                                                      : std::nullopt;
}

void reconsider_join(const Context& context, const Object& left, const Object& right,
                     const std::string& message) {
  if (holds(left, is_list) && arrays_within(left) != arrays_within(right)) {
    return;  // The lengths of the lists differ.
  }
  Atoms extents;
  std::set<Key> sites;
  bool has_registers = false;
  visit_parts(Object::tuple({left, right}), [&](const Object& part) {
    const View view = is_view(part) ? part.view() : View();
    extents.insert(extents.end(), view.shape.begin(), view.shape.end());
    if (in_registers(view)) {
      has_registers = true;
      sites.insert(view.layout.storage->schema().origins.begin(),
                   view.layout.storage->schema().origins.end());
    }
  });
  if (has_registers) {
    seek_constants(context, extents);
    state_of(context).remedies[message] = std::move(sites);
  }
}

void note_waits(Context& context, std::size_t first_inst) {
  if (!state_of(context).is_used) {
    return;
  }
  const auto may_show_writes = [](const ir::Inst& inst) {
    return inst.op == ir::Op::Asm || (ir::has(inst.op, ir::Effect::Communicates) && inst.results.empty()) ||
           inst.op == ir::Op::BarrierReduce;
  };
  const auto& insts = context.unit->code.function().insts;
  if (std::any_of(insts.begin() + static_cast<std::ptrdiff_t>(first_inst), insts.end(), may_show_writes)) {
    note_unknown_writes(context);
  }
}

}  // namespace cudapy::lowering::arrays
