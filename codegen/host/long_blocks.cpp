#include "codegen/host/long_blocks.h"

#include <vector>

namespace cudapy::codegen::host {
namespace {

constexpr int kLongestBlock = 1000;

std::vector<llvm::Instruction*> find_cuts(llvm::Function& function) {
  std::vector<llvm::Instruction*> cuts;
  for (llvm::BasicBlock& block : function) {
    int length = 0;
    for (llvm::Instruction& inst : llvm::make_range(block.getFirstNonPHIOrDbgOrAlloca(), block.end())) {
      if (++length % kLongestBlock == 0) {
        cuts.push_back(&inst);
      }
    }
  }
  return cuts;
}

}  // namespace

void split_long_blocks(Unit& unit) {
  for (llvm::Function& function : unit.module()) {
    const std::vector<llvm::Instruction*> cuts = find_cuts(function);
    // From the end, so that each instruction moves once.
    for (llvm::Instruction* cut : llvm::reverse(cuts)) {
      // The back end would join the blocks again if nothing held the address.
      llvm::BlockAddress::get(cut->getParent()->splitBasicBlock(cut));
    }
  }
}

}  // namespace cudapy::codegen::host
