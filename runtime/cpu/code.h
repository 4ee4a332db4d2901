#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "codegen/host/abi.h"
#include "codegen/host/loader.h"
#include "ir/analysis/traits.h"
#include "ir/core_copies.h"
#include "runtime/report.h"

namespace cudapy::runtime::cpu {

namespace abi = codegen::host;

/// A variant's machine code, and what running it needs to know of its module.
struct Code {
  Code(const ir::Module& source, std::string_view binary, std::span<const abi::Symbol> hooks)
      : module(source),
        instructions(abi::number_instructions(module)),
        static_shared_bytes(abi::SharedLayout(module).static_bytes),
        traits(ir::find_traits(module)),
        reporter(module),
        loaded(binary, hooks),
        description(*loaded.find<const abi::Description>(abi::kDescriptionSymbol)) {
    for (std::size_t param = 0; param < module.params.size(); ++param) {
      if (module.params[param].role == ir::Param::Role::Pointer &&
          module.params[param].name == ir::kCoreCopies) {
        core_copies.push_back(ir::array_at(module, param));
      }
    }
    const std::string entry = codegen::entry_symbol(module.kernel().name);
    if (description.resumable != 0) {
      start = loaded.find<abi::Start>(entry);
      resume = loaded.find<abi::Resume>(abi::kResumeSymbol);
    } else {
      run_blocks = loaded.find<abi::RunBlocks>(entry);
    }
  }

  /// For each other.
  bool blocks_may_wait() const { return traits.may_wait || traits.uses_grid_barrier; }
  std::int64_t stack_bytes() const {
    return description.stack_bytes * (traits.recurses ? std::int64_t{module.options.max_depth} + 2 : 1);
  }

  ir::Module module;
  std::vector<const ir::Inst*> instructions;
  std::int64_t static_shared_bytes;
  ir::Traits traits;
  Reporter reporter;
  abi::LoadedCode loaded;
  abi::Description description;
  std::vector<ir::ArrayParams> core_copies;
  // Either the first, or the other two.
  abi::RunBlocks* run_blocks = nullptr;
  abi::Start* start = nullptr;
  abi::Resume* resume = nullptr;
};

}  // namespace cudapy::runtime::cpu
