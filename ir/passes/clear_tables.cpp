#include "ir/passes/clear_tables.h"

#include "ir/analysis/tables.h"
#include "ir/rewrite/rewriter.h"

namespace cudapy::ir {
namespace {

class Clearer : public Rewriter {
 public:
  Clearer(const Module& module, const Tables& tables) : Rewriter(module, 0), tables_(tables) {}

 private:
  void rewrite_body() override {
    for (const auto& [allocation, type] : tables_.allocations()) {
      const ValueId table = out().value(Op::Address, Type::Ptr, {}, allocation);
      const ValueId count = out().integer(module().allocations[allocation].bytes / byte_size(type));
      const ValueId zero = out().integer(0, type);
      const InstId loop = out().open_for(out().integer(0), count, out().integer(1), {});
      made()[loop].hints = {.narrow = true, .natural = true, .regular = true};
      const Access access = Access::of_element(type);
      out().fill(out().region_of(loop), [&] {
        out().store(table, made()[out().region_of(loop)].params[0], zero, access);
        out().continue_to(loop);
      });
    }
    Rewriter::rewrite_body();
  }

  const Tables& tables_;
};

}  // namespace

void clear_tables(Module& module, const Module& prepared) {
  if (const Tables tables(prepared); !tables.empty()) {
    module.kernel() = Clearer(module, tables).run();
  }
}

}  // namespace cudapy::ir
