#include "frontend/jit/elementwise_loops.h"

#include <algorithm>
#include <ranges>
#include <span>

#include "frontend/jit/expressions.h"
#include "frontend/lowering/expressions.h"
#include "frontend/lowering/iteration.h"
#include "frontend/lowering/names.h"
#include "frontend/lowering/statements.h"
#include "frontend/lowering/syntax_queries.h"

namespace cudapy::lowering::jit {
namespace {

bool only_assigns_names(const ast::Stmt* stmt) {
  const auto is_of_names = [](const ast::Expr* target) {
    const auto* tuple = target->as<ast::Tuple>();
    return target->is<ast::Name>() ||
           (tuple != nullptr && std::ranges::all_of(tuple->elts, &ast::Expr::is<ast::Name>));
  };
  const auto* plain = stmt->as<ast::Assign>();
  const auto* augmented = stmt->as<ast::AugAssign>();
  return plain != nullptr ? std::ranges::all_of(plain->targets, is_of_names)
                          : augmented != nullptr && is_of_names(augmented->target);
}

/// What host code has computed from the addresses, extents and strides of some arrays.
class Footprint {
 public:
  Footprint(const Objects& arrays, std::span<const ir::Inst> code) {
    for (const Object& array : arrays) {
      for (const Atom atom : array.atoms | std::views::filter(std::not_fn(&Atom::is_constant))) {
        values_.insert(atom.id());
      }
    }
    for (const ir::Inst& inst : code) {
      if (std::ranges::none_of(inst.operands, [&](ir::ValueId value) { return values_.contains(value); })) {
        suits_a_thread_ &=
            ir::is_pure(inst.op) || inst.op == ir::Op::Check || ir::has(inst.op, ir::Effect::Steers);
      } else {
        suits_a_thread_ &= ir::is_pure(inst.op);
        values_.insert(inst.results.begin(), inst.results.end());
      }
    }
  }

  /// Whether the code only computes and checks, and takes one course whatever those values are.
  bool suits_a_thread() const { return suits_a_thread_; }
  /// Whether the object holds none of those values, and no array.
  bool spares(const Object& object) const {
    const auto is_among = [&](Atom atom) { return !atom.is_constant() && values_.contains(atom.id()); };
    return !holds(object, [&](const Object& part) {
      return is_array(part) || std::ranges::any_of(part.atoms, is_among);
    });
  }

 private:
  std::set<ir::ValueId> values_;
  bool suits_a_thread_ = true;
};

class ElementwiseLoop {
 public:
  ElementwiseLoop(State& state, const ast::Stmt& stmt)
      : state_(state),
        context_(state.context),
        stmt_(stmt),
        loop_(*stmt.as<ast::For>()),
        frame_(*context_.frame) {}

  /// Sorts the variables. Gives false if one rules the loop out, or no array changes.
  bool find_variables() {
    const Environment& environment = *frame_.environment;
    const Flow& flow = environment.scope->flow(stmt_);
    const LiveSlots at_head{&environment, &flow.live_at_head};
    const LiveSlots afterwards{&environment, &flow.live_after};
    const Names assigned = assigned_names({&stmt_});
    const Names rebound = rebound_names({&stmt_});
    for (const std::string_view name : mentioned_names({.exprs = {loop_.target}, .stmts = loop_.body})) {
      const std::optional<Slot> slot = find_slot(environment, name);
      if (!slot) {
        continue;
      }
      const Object& value = context_.variables[*slot].object;
      if (!assigned.contains(name)) {
        (is_array(value) ? read_ : others_).push_back(*slot);
      } else if (at_head.contains(*slot) && is_array(value)) {
        (rebound.contains(name) ? carried_ : updated_).push_back(*slot);
      } else if (afterwards.contains(*slot) || (at_head.contains(*slot) && !value.is(Kind::Number))) {
        return false;
      } else {
        own_.push_back(*slot);
      }
    }
    return !carried_.empty() || !updated_.empty();
  }

  bool suits_threads() {
    bool suits = false;
    const Override draft(state_.is_draft, false);
    const Override no_stores(state_.recent_stores, {});
    rehearse(state_, [&] { suits = try_body(); });
    return suits && !state_.is_draft;
  }

  /// Gives whether the kernel has done the work of the loop.
  Atom launch() {
    const Object range = evaluate(context_, *loop_.iter);
    const auto arrays_in = [&](const std::vector<Slot>& slots) {
      Objects arrays;
      for (const Slot slot : slots) {
        arrays.push_back(state_.stored(context_.variables[slot].object));
      }
      return Object::tuple(std::move(arrays));
    };
    const auto repeat = [this](const Objects& arguments) {
      return run_in_thread(arguments[0], arguments[1].items);
    };
    std::vector<Slot> reads = numbers();
    reads.insert(reads.end(), others_.begin(), others_.end());
    const Object outcome =
        state_.call("loops.run_by_elements", {state_.add_callback({repeat, reads}), range,
                                              arrays_in(carried_), arrays_in(updated_), arrays_in(read_)});
    for (std::size_t i = 0; i < carried_.size(); ++i) {
      context_.variables.set(carried_[i], {outcome.items[1].items[i], context_.location});
    }
    return outcome.items[0].atoms.front();
  }

 private:
  std::vector<Slot> array_slots() const {
    std::vector<Slot> slots = carried_;
    slots.insert(slots.end(), updated_.begin(), updated_.end());
    slots.insert(slots.end(), read_.begin(), read_.end());
    return slots;
  }

  std::vector<Slot> numbers() const {
    std::vector<Slot> slots = own_;
    std::erase_if(slots, [&](Slot slot) { return !context_.variables[slot].object.is(Kind::Number); });
    return slots;
  }

  /// The rehearsal, the kernel and the ordinary loop each have decisions of their own.
  void run_body() const {
    const Override place(context_.path, mix(mix(context_.path, &stmt_), state_.on_host ? 0 : 1));
    const Override host_rules(state_.stands_for_host, true);
    run_block(context_, loop_.body);
  }

  /// Stand-ins that broadcast together without a test, and of which nothing is known but that.
  Objects bind_stand_ins() {
    Objects stand_ins;
    Atoms extents;
    for (const Slot slot : array_slots()) {
      const Object& array = context_.variables[slot].object;
      View view = header_of(state_, array);
      while (extents.size() < view.rank()) {
        extents.insert(extents.begin(), unknown(context_, ir::Type::I64));
      }
      view.pointer = unknown(context_, ir::Type::Ptr);
      view.offset = Atom::integer(0);
      view.shape.assign(extents.end() - std::ssize(view.shape), extents.end());
      std::ranges::generate(view.strides, [&] { return unknown(context_, ir::Type::I64); });
      const bool is_list = array.is(Kind::Deferred) && expression_of(state_, array).list.lists != 0;
      if (is_list || view.layout.list.lists != 0 || !view.layout.dtype.is_scalar() || view.rank() == 0) {
        return {};
      }
      context_.variables.set(slot, {stand_ins.emplace_back(view), context_.location});
    }
    return stand_ins;
  }

  bool try_body() {
    const ir::Function& function = context_.code().function();
    const std::size_t first_inst = function.insts.size();
    const Objects stand_ins = evaluate(context_, *loop_.iter).is(Kind::Range) ? bind_stand_ins() : Objects();
    if (stand_ins.empty()) {
      return false;
    }
    // A number that the loop carries may come to choose another path.
    for (const Slot slot : numbers()) {
      const auto any = [&](ir::Type type) { return unknown(context_, type); };
      context_.variables.set(
          slot, {instantiate(context_, generalise(context_.variables[slot].object), any), context_.location});
    }
    const Variables::Mark before = context_.variables.mark();
    const std::size_t first_expression = state_.expressions.size();
    Objects targets;
    const Override noted(state_.rehearsed_updates, &targets);
    assign(context_, *loop_.target, Number::of(unknown(context_, ir::Type::I64)));
    run_body();

    const Footprint footprint(stand_ins, std::span(function.insts).subspan(first_inst));
    const auto is_element = [&](const Object& operand) {
      return operand.is(Kind::Deferred)
                 ? operand.atoms.front().bits >= first_expression
                 : std::ranges::count(stand_ins, operand) > 0 || footprint.spares(operand);
    };
    const auto is_formula = [&](const Expression& each) {
      return !each.recipe && !each.opaque && !each.may_fail && std::ranges::all_of(each.operands, is_element);
    };
    const auto is_own = [&](Slot slot) {
      return slot >= before.slots ||
             (std::ranges::count(own_, slot) + std::ranges::count(array_slots(), slot) > 0 &&
              is_element(context_.variables[slot].object));
    };
    const auto is_updated = [&](const Object& target) {
      return std::ranges::count(std::span(stand_ins).subspan(carried_.size(), updated_.size()), target) > 0;
    };
    return context_.code().reachable() && footprint.suits_a_thread() &&
           std::ranges::all_of(state_.expressions | std::views::drop(first_expression), is_formula) &&
           std::ranges::all_of(context_.variables.written_since(before), is_own) &&
           std::ranges::all_of(targets, is_updated) && renews_carried(stand_ins);
  }

  /// Whether, after two iterations, each carried variable has a new array of its own, of the type that it
  /// had.
  bool renews_carried(const Objects& stand_ins) const {
    Objects ends;
    for (const Slot slot : carried_) {
      ends.push_back(context_.variables[slot].object);
    }
    for (std::size_t i = 0; i < ends.size(); ++i) {
      const std::size_t source = std::ranges::find(stand_ins, ends[i]) - stand_ins.begin();
      if (!ends[source < ends.size() ? source : i].is(Kind::Deferred) ||
          std::ranges::count(ends, ends[i]) > 1) {
        return false;
      }
      const View end = header_of(state_, ends[i]);
      if (end.layout.dtype != stand_ins[i].layout().dtype || end.shape != stand_ins[i].view().shape) {
        return false;
      }
    }
    return true;
  }

  /// `cells` are arrays of one element, for the variables that hold arrays.
  Object run_in_thread(const Object& range, const Objects& cells) {
    Frame frame = frame_;
    const Override as_written(context_.frame, &frame);
    const Variables::Mark before = context_.variables.mark();
    const std::vector<Slot> slots = array_slots();
    const auto bind_cells = [&] {
      for (std::size_t i = 0; i < slots.size(); ++i) {
        context_.variables.set(slots[i], {cells[i], context_.location});
      }
    };
    bind_cells();
    const LoopSource source{&loop_.target, frame.environment, &frame.environment->scope->flow(stmt_)};
    for_each(context_, source, range, [&](const Object& counter, Junction& /*next*/) {
      assign(context_, *loop_.target, counter);
      run_body();
      Objects ends;
      for (const Slot slot : carried_) {
        ends.push_back(context_.variables[slot].object);
      }
      state_.call("loops.carry", {Object::tuple(cells), Object::tuple(std::move(ends))});
      bind_cells();
    });
    context_.variables.undo(before);
    return Object::none();
  }

  State& state_;
  Context& context_;
  const ast::Stmt& stmt_;
  const ast::For& loop_;
  const Frame frame_;
  std::vector<Slot> carried_;  ///< Arrays that each iteration replaces.
  std::vector<Slot> updated_;  ///< Arrays that it changes in place.
  std::vector<Slot> read_;     ///< The other arrays.
  std::vector<Slot> own_;      ///< What else it assigns. Nothing reads these after the loop.
  std::vector<Slot> others_;
};

}  // namespace

bool run_elementwise_loop(State& state, const ast::Stmt& stmt) {
  Context& context = state.context;
  const ast::For& loop = *stmt.as<ast::For>();
  const auto* call = loop.iter->as<ast::Call>();
  const Key site = mix(context.path, &stmt);
  std::set<Key>& plain = state.decisions.plain_loops;
  if (!state.on_host || state.is_traced || context.in_prelude() || context.unit->index != 0 ||
      call == nullptr || !loop.orelse.empty() || !std::ranges::all_of(loop.body, only_assigns_names) ||
      plain.contains(site) || state.plain_loop == &stmt ||
      builtin_named(context, *call->func) != "builtins.range") {
    return false;
  }
  ElementwiseLoop fused(state, stmt);
  if (!fused.find_variables()) {
    return false;
  }
  Atom is_done;
  try {
    // This stands if the rehearsal throws.
    plain.insert(site);
    if (!fused.suits_threads()) {
      return false;
    }
    plain.erase(site);
    is_done = fused.launch();
  } catch (const Error&) {
    // If the fault is the user's, the ordinary loop will report it.
    plain.insert(site);
    throw Reconsider();
  }
  const auto run_plainly = [&] {
    const Override as_usual(state.plain_loop, &stmt);
    run_block(context, {&stmt});
    return Object();
  };
  const Environment& environment = context.environment();
  branch(context, is_done, [] { return Object(); }, run_plainly,
         {&environment, &environment.scope->flow(stmt).live_after});
  return true;
}

}  // namespace cudapy::lowering::jit
