#include "frontend/jit/host_passes.h"

#include <algorithm>
#include <functional>
#include <map>

#include "frontend/jit/program.h"
#include "ir/builder.h"

namespace cudapy::lowering::jit {
namespace {

using frontend::Service;
using ir::Function;
using ir::Inst;
using ir::InstId;
using ir::Op;
using ir::ValueId;

bool requests(const Inst& inst, Service service) {
  return inst.op == Op::Request && inst.attribute_as<Service>() == service;
}

/// The instructions in the order of their text, each with the loops around it, outermost first.
class Order {
 public:
  struct Entry {
    InstId id;
    std::vector<InstId> loops;
  };

  explicit Order(const Function& function)
      : function_(function), starts_(function.insts.size()), ends_(function.insts.size()) {
    std::vector<InstId> loops;
    add(Function::kBody, loops);
  }

  const std::vector<Entry>& entries() const { return entries_; }
  int start(InstId id) const { return starts_[id.index]; }
  /// Of the last instruction within it.
  int end(InstId id) const { return ends_[id.index]; }

  /// The value exists after this position.
  int birth(ValueId value) const {
    const InstId definition = function_[value].definition;
    if (!definition) {
      return -1;
    }
    return std::ranges::count(function_[definition].results, value) > 0 ? end(definition) : start(definition);
  }

 private:
  void add(ir::RegionId region, std::vector<InstId>& loops) {
    for (const InstId id : function_[region].insts) {
      const Inst& inst = function_[id];
      starts_[id.index] = static_cast<int>(entries_.size());
      entries_.push_back({id, loops});
      const bool is_loop = inst.op == Op::For || inst.op == Op::Loop;
      if (is_loop) {
        loops.push_back(id);
      }
      for (const ir::RegionId inner : inst.regions) {
        add(inner, loops);
      }
      if (is_loop) {
        loops.pop_back();
      }
      ends_[id.index] = static_cast<int>(entries_.size()) - 1;
    }
  }

  const Function& function_;
  std::vector<Entry> entries_;
  std::vector<int> starts_;
  std::vector<int> ends_;
};

/// Has `emit` add code before each instruction.
void insert_before_each(Function& function, ir::RegionId region,
                        const std::function<void(InstId, ir::Builder&)>& emit) {
  for (const InstId id : std::exchange(function[region].insts, {})) {
    ir::Builder builder(function);
    builder.move_to(region);
    builder.set_location(function[id].location);
    emit(id, builder);
    function[region].insts.push_back(id);
    for (const ir::RegionId inner : std::vector(function[id].regions)) {
      insert_before_each(function, inner, emit);
    }
  }
}

/// As an integer, it does not count as written.
ValueId as_address(ir::Builder& builder, ValueId pointer) {
  return builder.value(Op::Bitcast, ir::Type::I64, {pointer});
}

void acquire(ir::Builder& builder, ValueId address, std::int64_t bytes, bool writes) {
  builder.effect(Op::Request, {address, builder.integer(bytes), builder.integer(writes ? 1 : 0)},
                 static_cast<std::int64_t>(Service::Acquire));
}

void acquire_element(ir::Builder& builder, Inst access) {
  const ValueId steps = builder.binary(Op::Mul, access.operands[1], builder.integer(access.access.scale));
  const ValueId bytes = builder.binary(Op::Add, steps, builder.integer(access.access.displacement));
  const ValueId address = builder.binary(Op::Add, as_address(builder, access.operands[0]), bytes);
  const ir::Type type = builder.type_of(access.op == Op::Load ? access.result() : access.operands[2]);
  acquire(builder, address, ir::byte_size(type), access.op != Op::Load);
}

bool acquire_arrays(Function& function, const std::function<bool(const Inst&)>& launches) {
  const Order order(function);
  std::map<InstId, std::map<ValueId, bool>> before_loops;
  std::map<InstId, bool> is_quiet;
  std::vector<bool> one_by_one(function.insts.size());
  bool accesses = false;
  for (const auto& [id, loops] : order.entries()) {
    if (ir::info(function[id].op).shape != ir::Shape::Memory) {
      continue;
    }
    ValueId root = function[id].operands.front();
    while (const Inst* step = function.defined_by(root, Op::PtrAdd)) {
      root = step->operands.front();
    }
    if (function.defined_by(root, Op::Address) != nullptr) {
      continue;
    }
    accesses = true;
    const auto outermost = std::ranges::find_if(loops, [&](InstId loop) {
      if (!is_quiet.contains(loop)) {
        is_quiet[loop] = !function.contains(function[loop].regions.front(), launches);
      }
      return is_quiet[loop] && order.birth(root) < order.start(loop);
    });
    if (outermost == loops.end()) {
      one_by_one[id.index] = true;
    } else {
      bool& writes = before_loops[*outermost][root];
      writes = writes || function[id].op != Op::Load;
    }
  }
  insert_before_each(function, Function::kBody, [&](InstId id, ir::Builder& builder) {
    if (one_by_one[id.index]) {
      acquire_element(builder, function[id]);
    }
    for (const auto& [pointer, writes] : before_loops[id]) {
      acquire(builder, as_address(builder, pointer), 0, writes);
    }
  });
  return accesses;
}

/// For each pointer that may be an allocation's, the last position at which it is needed.
std::map<ValueId, int> find_last_uses(const Function& function, const Order& order) {
  std::map<ValueId, int> last_uses;
  for (const auto& [id, loops] : order.entries()) {
    for (const ValueId operand : function[id].operands) {
      if (function.type_of(operand) != ir::Type::Ptr || !function[operand].definition) {
        continue;
      }
      const auto repeating =
          std::ranges::find_if(loops, [&](InstId loop) { return order.birth(operand) < order.start(loop); });
      const int position = repeating != loops.end() ? order.end(*repeating) : order.start(id);
      last_uses[operand] = std::max(last_uses[operand], position);
    }
  }
  return last_uses;
}

}  // namespace

bool acquire_arrays(ir::Module& module) {
  const auto is_launch = [](const Inst& inst) { return requests(inst, Service::Launch); };
  const bool callees_launch =
      std::any_of(module.functions.begin() + 1, module.functions.end(),
                  [&](const Function& callee) { return callee.contains(Function::kBody, is_launch); });
  bool accesses = false;
  for (Function& function : module.functions) {
    const auto launches = [&](const Inst& inst) {
      return is_launch(inst) || (inst.op == Op::Call && callees_launch);
    };
    accesses = acquire_arrays(function, launches) || accesses;
  }
  return accesses;
}

void collect_garbage(ir::Module& module) {
  Function& function = module.kernel();
  const Order order(function);
  const std::map<ValueId, int> last_uses = find_last_uses(function, order);
  insert_before_each(function, Function::kBody, [&](InstId id, ir::Builder& builder) {
    if (!requests(function[id], Service::Allocate)) {
      return;
    }
    ir::Values roots;
    for (const auto& [pointer, last_use] : last_uses) {
      if (order.birth(pointer) < order.start(id) && order.start(id) < last_use) {
        roots.push_back(as_address(builder, pointer));
      }
    }
    builder.effect(Op::Request, roots, static_cast<std::int64_t>(Service::Collect));
  });
}

}  // namespace cudapy::lowering::jit
