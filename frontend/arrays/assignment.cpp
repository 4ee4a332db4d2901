#include "frontend/arrays/assignment.h"

#include <algorithm>

#include "frontend/arrays/broadcasting.h"
#include "frontend/arrays/choices.h"
#include "frontend/arrays/formulas.h"
#include "frontend/arrays/registers.h"
#include "frontend/lowering/junction.h"
#include "frontend/lowering/memory.h"

namespace cudapy::lowering::arrays {
namespace {

/// The room in local memory for a value of unknown length that overlaps its target. Each thread pays for it.
constexpr std::int64_t kMostStagedElements = 256;

/// Checks that the value fits, after which a constant extent of it is the target's too.
void fit_target(Context& context, View& target, const View& value) {
  require_broadcast(context, value.shape, target.shape);
  for (std::size_t back = 1; back <= std::min(value.rank(), target.rank()); ++back) {
    const Atom given = value.shape[value.rank() - back];
    Atom& wanted = target.shape[target.rank() - back];
    wanted = given.is_constant() && !given.is(1) && !wanted.is_constant() ? given : wanted;
  }
}

/// False for whole rows of an argument, which are the same or apart, and so need no copy.
bool may_be_shifted(Context& context, const View& target) {
  return std::ranges::any_of(target.shape,
                             [&](Atom extent) {
                               return !extent.is_constant() &&
                                      context.code().function()[extent.id()].definition;
                             }) ||
         std::ranges::all_of(target.shape, &Atom::is_constant);
}

/// The memory that the value reads, and that stores to the target may change first.
std::vector<Source> endangered_sources(Context& context, const View& target, const View& value) {
  std::vector<Source> sources = sources_of(context, value, target.shape);
  std::erase_if(sources, [&](const Source& source) {
    return source.view.pointer == target.pointer && source.is_aligned &&
           source.view.offset == target.offset && source.view.strides == target.strides;
  });
  for (const Source& source : sources) {
    if (source.view.pointer == target.pointer && is_formula(value) &&
        (!source.is_aligned || may_be_shifted(context, target))) {
      seek_memory(context, value);
    }
  }
  return sources;
}

enum class Order : std::uint8_t { Forwards, Backwards };

/// One assignment to all the elements of a target.
class Assignment {
 public:
  Assignment(Context& context, const View& target, const Writer& write)
      : context_(context), target_(target), write_(write) {}

  void run(const Object& value, Order order = Order::Forwards) const {
    for_positions(context_, target_.shape, [&](Atoms position) {
      for (std::size_t axis = 0; order == Order::Backwards && axis < position.size(); ++axis) {
        Code& code = context_.code();
        position[axis] = code.sub(code.sub(target_.shape[axis], Atom::integer(1)), position[axis]);
      }
      const Objects values = elements_at(context_, {value}, position, target_.shape);
      write_(place_at(context_, target_, position), values);
    });
  }

  /// Where the text shows that the two sides lie in one array, there is also code for their overlap.
  void run_beside(const View& value, const std::vector<Source>& sources) const {
    const auto is_own = [&](const Source& source) { return source.view.pointer == target_.pointer; };
    const auto is_skewed = [&](const Source& source) {
      return is_own(source) && !(source.is_aligned && steps_like_target(source.view));
    };
    if (std::ranges::none_of(sources, is_own)) {
      for (const Source& source : sources) {
        require_apart(allows(Order::Forwards, {source}));
      }
      run(value);
      return;
    }
    const bool is_shifted = std::ranges::none_of(sources, is_skewed);
    const Producer backwards = pass(Order::Backwards, value);
    const Producer otherwise = [&] {
      // One shifted source is safe in one direction or the other, and so costs no local memory.
      const bool may_need_copy = !is_shifted || std::ranges::count_if(sources, is_own) > 1;
      require_apart(Atom::boolean(may_need_copy && value.layout.dtype.is_scalar()));
      return pass(Order::Forwards, staged(value))();
    };
    branch(context_, allows(Order::Forwards, sources), pass(Order::Forwards, value), [&] {
      return branch(context_, is_shifted ? allows(Order::Backwards, sources) : Atom::boolean(false),
                    backwards, otherwise);
    });
  }

 private:
  Producer pass(Order order, const View& value) const {
    return [this, order, value] {
      run(value, order);
      return Object();
    };
  }

  /// Broadcasting has made a choice of each stride whose extent might be 1.
  bool steps_like_target(const View& source) const {
    Code& code = context_.code();
    return std::ranges::equal(source.strides, target_.strides, {}, [&](Atom stride) {
      while (const ir::Inst* choice =
                 stride.is_constant() ? nullptr : code.function().defined_by(stride.id(), ir::Op::Select)) {
        const std::optional<ir::Word> constant = code.function().constant(choice->operands.back());
        stride = constant ? Atom::constant(stride.type, *constant) : code.atom_of(choice->operands.back());
      }
      return stride;
    });
  }

  Atom allows(Order order, const std::vector<Source>& sources) const {
    Atom is_allowed = Atom::boolean(true);
    for (const Source& source : sources) {
      const Objects question{target_, source.view, Number::boolean(source.is_aligned),
                             Number::boolean(order == Order::Backwards)};
      const Atom answer = call_prelude(context_, "arrays", "is_read_first", question).atoms.front();
      is_allowed = context_.code().both(is_allowed, answer);
    }
    return is_allowed;
  }

  void require_apart(Atom is_apart) const {
    call_prelude(context_, "arrays", "require_apart", {Number::of(is_apart)});
  }

  /// A copy in local memory. It fails if the value is too long for that.
  View staged(const View& value) const {
    Atom size = Atom::integer(1);
    for (const Atom extent : value.shape) {
      size = context_.code().mul(size, extent);
    }
    const bool is_known = size.is_constant() && size.as_integer() <= kLongestNeededExtent;
    const std::int64_t room = is_known ? size.as_integer() : kMostStagedElements;
    require_apart(context_.code().at_most(size, Atom::integer(room)));
    View copy = allocate(context_, ir::Space::Local, value.layout.dtype, {room}, Contents::Kept);
    copy.shape = value.shape;
    copy.strides = contiguous_strides(context_, copy.shape);
    const Writer fill = [&](const View& element, const Objects& values) {
      store(context_, element, values.front());
    };
    Assignment(context_, copy, fill).run(value);
    return copy;
  }

  Context& context_;
  const View& target_;
  const Writer& write_;
};

int rank_of_kind(NumberType type) {
  if (!type.is_integral()) {
    return type.is_float() ? 3 : 4;
  }
  return type.is_bool() ? 0 : (ir::is_signed(type.part()) ? 2 : 1);
}

}  // namespace

void require_same_kind(Context& context, Scalar result, const DType& target) {
  if (follows_numba(context) && result == Scalar::Int64 && target.is_scalar() &&
      target.scalar() != Scalar::Bool) {
    return;
  }
  if (!target.is_scalar() || rank_of_kind({result}) > rank_of_kind({target.scalar()})) {
    context.fail("{} from {} to {} in place; assign it to a new name, or convert it with astype()",
                 kCannotCast, name_of(result), target.name());
  }
}

Atoms write_each(Context& context, View target, const Object& operand, const Writer& write) {
  if (is_formula(target)) {
    require_memory(context, target, "is stored to");
  }
  const Assignment assignment(context, target, write);
  if (!operand.is(Kind::Array)) {
    assignment.run(operand);
    return target.shape;
  }
  const View value = operand.view();
  fit_target(context, target, value);
  if (value.layout.dtype.is_scalar() && (small_size(value.shape) || small_size(target.shape))) {
    assignment.run(gathered(context, value, small_size(value.shape) ? value.shape : target.shape));
  } else if (in_registers(value)) {
    assignment.run(frozen_copy(context, value));
  } else {
    const bool may_overlap = !in_registers(target) || has_home(context, target);
    const std::vector<Source> sources =
        may_overlap ? endangered_sources(context, target, value) : std::vector<Source>();
    assignment.run_beside(is_formula(value) ? unwatched(context, value) : value, sources);
  }
  return target.shape;
}

void assign_elements(Context& context, const View& target, const Object& value) {
  write_each(context, target, value,
             [&](const View& element, const Objects& values) { store(context, element, values.front()); });
}

void assign_result(Context& context, const View& target, const Object& result) {
  require_same_kind(context, result.is(Kind::Array) ? result.layout().dtype.scalar() : result.type.scalar,
                    target.layout.dtype);
  assign_elements(context, target, result);
}

void update_elements(Context& context, const Elementwise& function) {
  const View target = function.operands.front().view();
  const Object& value = function.operands.back();
  if (!value.is(Kind::Array) || !small_size(value.view().shape)) {
    prefer_constants(context, target.shape);
  }
  write_each(context, target, value, [&](const View& element, const Objects& values) {
    const Object result = function.compute({load(context, element), values.front()});
    require_same_kind(context, result.type.scalar, target.layout.dtype);
    store(context, element, result);
  });
}

}  // namespace cudapy::lowering::arrays
